#include "learn/retrieval/faiss_index.h"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "base/parallel.h"
#include "base/text.h"
#include "cluster/launch/child.h"

namespace squall {
namespace {

/// It reads the rows from its socket and answers with one byte. Then it reads two counts and some
/// queries at a time, and answers with their neighbours' places.
constexpr const char* kProgram = R"(
import socket, sys
try:
    import faiss, numpy
except ImportError as error:
    sys.exit(f"{sys.executable} lacks FAISS ({error}). Install faiss-cpu, or give index_python.")
name, settings, metric = sys.argv[1:4]
width, count, threads, descriptor = map(int, sys.argv[4:])
stream = socket.socket(fileno=descriptor).makefile("rwb")
def read(kind, *shape):
    array = numpy.empty(shape, kind)
    if array.size and stream.readinto(memoryview(array).cast("B")) < array.nbytes:
        sys.exit(0)
    return array
def write(data):
    stream.write(data)
    stream.flush()
try:
    faiss.omp_set_num_threads(threads)
    index = faiss.index_factory(width, name, getattr(faiss, metric))
    faiss.ParameterSpace().set_index_parameters(index, settings)
    rows = read("float32", count, width)
    if count:
        index.train(rows)
        index.add(rows)
    del rows
    write(b"!")
    while True:
        queries, wanted = map(int, read("int64", 2))
        asked = read("float32", queries, width)
        found = index.search(asked, wanted)[1] if count else numpy.full((queries, wanted), -1)
        write(found.astype("int64").tobytes())
except RuntimeError as error:
    sys.exit(" ".join(str(error).split()).rpartition(" failed: ")[2])
)";

}  // namespace

FaissIndex::FaissIndex(const AnswerConfig& config, Pairing pairing, int64_t width, int64_t count)
    : name_(config.index) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    fail("cannot make a socket for FAISS");
  socket_ = Descriptor(ends[0]);
  const Descriptor theirs(ends[1]);
  child_ = std::make_unique<Child>(
      ChildSetup{.command = {config.index_python, "-c", kProgram, config.index, config.index_search,
                             pairing == Pairing::kDot ? "METRIC_INNER_PRODUCT" : "METRIC_L2",
                             std::to_string(width), std::to_string(count),
                             std::to_string(loop_threads()), std::to_string(kListenerDescriptor)},
                 .variables = {"PYTHONSAFEPATH=1"},
                 .listener = theirs.get()});
}

FaissIndex::FaissIndex(const AnswerConfig& config, Pairing pairing, const OwnedRows& rows, int type)
    : FaissIndex(config, pairing, rows.widths()[type], rows.count(type)) {
  rows.read_runs(type,
                 [&](int64_t /*first*/, const Matrix& run) { send(std::as_bytes(run.values())); });
  wait_until_ready();
}

FaissIndex::~FaissIndex() = default;

void FaissIndex::check(const AnswerConfig& config, int64_t width) {
  FaissIndex(config, Pairing::kDot, width, 0).wait_until_ready();
}

void FaissIndex::wait_until_ready() const {
  std::byte mark{};
  receive({&mark, 1});
}

std::vector<int64_t> FaissIndex::search(const Matrix& queries, int64_t count) const {
  std::vector<int64_t> found(queries.rows * count);
  if (found.empty()) return found;
  const std::array counts = {queries.rows, count};
  send(std::as_bytes(std::span(counts)));
  send(std::as_bytes(queries.values()));
  receive(std::as_writable_bytes(std::span(found)));
  return found;
}

void FaissIndex::send(std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t sent = ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) reject_with_cause();
    bytes = bytes.subspan(std::max<ssize_t>(0, sent));
  }
}

void FaissIndex::receive(std::span<std::byte> bytes) const {
  constexpr int kMilliseconds = 100;
  while (!bytes.empty()) {
    pollfd waiting{socket_.get(), POLLIN, 0};
    if (poll(&waiting, 1, kMilliseconds) <= 0) {
      // FAISS's warnings must not fill the pipes.
      take_output();
      continue;
    }
    const ssize_t got = recv(socket_.get(), bytes.data(), bytes.size(), 0);
    if (got == 0 || (got < 0 && errno != EINTR)) reject_with_cause();
    bytes = bytes.subspan(std::max<ssize_t>(0, got));
  }
}

void FaissIndex::take_output() const {
  for (const Child::Output& output : child_->update()) {
    if (output.is_error && !trim(output.text).empty()) last_error_ = trim(output.text);
  }
}

void FaissIndex::reject_with_cause() const {
  constexpr int kMilliseconds = 10, kTries = 500;
  for (int tries = 0; tries < kTries && !child_->status(); ++tries) {
    poll(nullptr, 0, kMilliseconds);
    take_output();
  }
  take_output();
  const int code = exit_code_of(child_->status().value_or(0));
  if (code > 128)
    fail("index {}: FAISS was ended by signal {}, perhaps for lack of memory", quote(name_),
         code - 128);
  reject("index {}: {}", quote(name_), last_error_);
}

}  // namespace squall
