#include "serve/protocol/graphstorm_protocol.h"
#include "serve/protocol/own_protocol.h"
#include "support/bad_input.h"

namespace squall {
namespace {

using testing::ElementsAre;

TEST(OwnProtocol, KeepsIdsAsTheyAreSpelled) {
  const Query query = parse_query(
      Ask::kEmbed, R"({"ids": ["007", -7, 9007199254740993, 18446744073709551615]})", {});
  EXPECT_THAT(query.ids, ElementsAre("007", "-7", "9007199254740993", "18446744073709551615"));
}

TEST(OwnProtocol, ReadsPairsAndARelationInEitherForm) {
  const Query query =
      parse_query(Ask::kScore, R"({"relation": ["a", "r", "b"], "pairs": [[1, "x"], [2, "y"]],
      "edges": [{"relation": "a,r,b", "src": 1, "dst": "x", "features": null}]})",
                  {});
  EXPECT_EQ(query.type, "a,r,b");
  EXPECT_THAT(query.ids, ElementsAre("1", "2"));
  EXPECT_EQ(query.dests, (Words{"x", "y"}));
  ASSERT_EQ(query.edges.size(), 1);
  EXPECT_EQ(query.edges[0].relation, "a,r,b");
  EXPECT_EQ(query.edges[0].features, Json::object());
}

TEST(OwnProtocol, SaysWhereARequestIsWrong) {
  const auto expect = [](Ask ask, const char* body, const Words& fragments) {
    expect_rejected([&] { parse_query(ask, body, {.max_ids = 2, .max_edges = 1}); }, fragments);
  };
  expect(Ask::kEmbed, R"({"ids": [1, 2, 3]})", {"3 ids", "max_ids is 2"});
  expect(Ask::kEmbed, R"({"ids": [], "edges": [{}, {}]})", {"2 edges", "max_edges is 1"});
  expect(Ask::kEmbed, R"({"ids": [], "nodes": [{"id": 1}, {}]})", {"nodes[1] lacks 'id'"});
  expect(Ask::kEmbed, R"({"ids": [], "top_k": 1})", {"unknown key 'top_k'"});
  expect(Ask::kPredict, R"({"ids": [], "pairs": []})", {"unknown key 'ids'"});
  expect(Ask::kScore, R"({"pairs": [[1]]})", {"a source and a destination"});
  expect(Ask::kRecommend, R"({"ids": [], "top_k": 0})", {"from 1 to 10000"});
  expect(Ask::kRecommend, R"({"ids": [], "top_k": 18446744073709551615})", {"from 1 to 10000"});
  expect(Ask::kRecommend, R"({"ids": [], "include_seen": 1})", {"true or false"});
}

TEST(Reply, PrintsAFloatWithItsOwnDigits) { EXPECT_EQ(text_of(Reply::array({0.1F})), "[0.1]"); }

TEST(GraphStormProtocol, HasTheEndOfSha256AsItsUid) {
  EXPECT_EQ(request_uid("abc"), "b410ff61f20015ad");
}

}  // namespace
}  // namespace squall
