#include "cluster/hosts/hostlist.h"

#include <gmock/gmock.h>

#include "base/text.h"
#include "support/bad_input.h"

namespace squall {
namespace {

using testing::ElementsAre;

// The answers here and in the next test are those of Slurm 22.05.
TEST(HostList, ExpandsAsInSlurm) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"nid002326", "nid002326"},
      {"nid[002326-002328]", "nid002326,nid002327,nid002328"},
      {"nid0[2326-2327]", "nid02326,nid02327"},
      {"nid[002326,002328]", "nid002326,nid002328"},
      {"nid[002326]", "nid002326"},
      {"g4q-st-g4q-cr-0-[1-2]", "g4q-st-g4q-cr-0-1,g4q-st-g4q-cr-0-2"},
      {"ip-10-0-1-[8-11]", "ip-10-0-1-8,ip-10-0-1-9,ip-10-0-1-10,ip-10-0-1-11"},
      {"10.77.0.[11-13]", "10.77.0.11,10.77.0.12,10.77.0.13"},
      {"node[1-3]", "node1,node2,node3"},
      {"node[8-11]", "node8,node9,node10,node11"},
      {"node[08-11]", "node08,node09,node10,node11"},
      {"node[098-101]", "node098,node099,node100,node101"},
      {"node[0998-1001]", "node0998,node0999,node1000,node1001"},
      {"node[09,99-100]", "node09,node99,node100"},
      {"node[01-3]", "node01,node02,node03"},
      {"node[001-2]", "node001,node002"},
      {"node[9-010]", "node9,node10"},
      {"node[1,01,001]", "node1,node01,node001"},
      {"node[1-3,7,9-10]", "node1,node2,node3,node7,node9,node10"},
      {"node[5,1,3]", "node5,node1,node3"},
      {"node[1-2,2-3]", "node1,node2,node2,node3"},
      {"a,b,c", "a,b,c"},
      {"b,a,b", "b,a,b"},
      {"a[1-2],b[01-02],c", "a1,a2,b01,b02,c"},
      {"a,,b", "a,b"},
      {"a[1-2],", "a1,a2"},
      {"rack[1-2]-node[01-02]", "rack1-node01,rack1-node02,rack2-node01,rack2-node02"},
      {"r[1-2]c[1-2]n[1-2]", "r1c1n1,r1c1n2,r2c1n1,r2c1n2,r1c2n1,r1c2n2,r2c2n1,r2c2n2"},
      {"x[1-2][3-4]", "x13,x14,x23,x24"},
      {"[1-3]", "1,2,3"},
  };
  for (const auto& [list, expected] : cases) {
    EXPECT_EQ(join(expand_hostlist(list), ","), expected) << list;
  }
}

TEST(HostList, WhatSlurmRefusesIsRejectedAndQuoted) {
  for (const char* list : {"node[1-2].example.org", "r[1-2]n[1-2]x", "r[1-2]n1", "node[3-1]",
                           "node[1-", "node[1-2", "node[]", "node[a-c]", "node[1-]", "node[1,,2]",
                           "node[1,]", "node[1-2-3]", "node[1-5:2]", "node[1-100000]"}) {
    expect_rejected([&] { expand_hostlist(list); }, {list});
  }
}

TEST(HostFile, IsReadAsPeopleSaveIt) {
  const std::string text = "# rack 1\r\n10.0.0.1 30050\r\n\r\n  me@n[1-2]\t# ours\r\nlast";
  for (const std::string& bytes : {with_utf8_mark(text), as_utf16(text)}) {
    const TestFile file("ip_list.txt", bytes);
    EXPECT_THAT(read_host_file(file.path()), ElementsAre("10.0.0.1", "me@n1", "me@n2", "last"));
  }
}

TEST(HostFile, AWrongLineIsNamed) {
  for (const std::string line : {"-oProxyCommand=x", "a;b", "a b", "a:22"}) {
    const TestFile file("hosts", "fine\n" + line + "\n");
    expect_rejected([&] { read_host_file(file.path()); }, {"line 2", line});
  }
}

}  // namespace
}  // namespace squall
