// Each connection has a thread, which reads and parses a request, waits for the model, and prints
// the answer. A request is counted against max_queue before its body is read, so the bodies in
// memory are bounded too.
#include "serve/http/listener.h"

#define CPPHTTPLIB_LISTEN_BACKLOG 1024
#define CPPHTTPLIB_KEEPALIVE_TIMEOUT_CHECK_INTERVAL_USECOND 100000
#include <httplib.h>
#include <poll.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/stopwatch.h"
#include "base/text.h"
#include "formats/files/files.h"

namespace squall {
namespace {

constexpr int kUsualPort = 8080;
/// Beyond those of the requests that wait: for idle clients, health checks and refusals.
constexpr int64_t kSpareConnections = 768;
constexpr int kIdleSeconds = 75, kStalledSeconds = 10;
constexpr double kLeastBytesInSecond = 64 << 10;
/// Large requests cannot keep these out.
constexpr int64_t kSmallBodyBytes = 64 << 10;

/// A parsed body can take 25 times its size, so all requests share this many bytes.
int64_t bytes_for_bodies(const ServeConfig& config) {
  return std::max<int64_t>(4 * config.body_bytes(), 32 << 20);
}

/// Whether this thread's connection has sent something that the library gave up reading. The
/// library goes on, and would take the rest, such as a web page's body, for a request of its own.
bool& is_out_of_step() {
  thread_local bool flag = false;
  return flag;
}

/// The library's own pool can leave a new connection waiting behind others that are kept alive.
class ConnectionThreads final : public httplib::TaskQueue {
 public:
  explicit ConnectionThreads(int64_t most) : most_(most) {}

  bool enqueue(std::function<void()> serve) override {
    const std::scoped_lock lock(mutex_);
    if (running_ == most_) return false;
    try {
      std::thread([this, serve = std::move(serve)] {
        serve();
        const std::scoped_lock ending(mutex_);
        if (--running_ == 0) none_left_.notify_all();
      }).detach();
    } catch (const std::system_error&) {
      return false;
    }
    ++running_;
    return true;
  }

  void shutdown() override {
    std::unique_lock lock(mutex_);
    none_left_.wait(lock, [&] { return running_ == 0; });
  }

 private:
  std::mutex mutex_;
  std::condition_variable none_left_;
  int64_t most_, running_ = 0;
};

void put(HttpResponse from, httplib::Response& to) {
  to.status = from.status;
  to.set_content(std::move(from.body), std::string(from.content_type));
  if (to.status == 401) to.set_header("WWW-Authenticate", "Bearer");
  if (to.status == 503) to.set_header("Retry-After", "1");
}

/// A socket file on which nobody listens was left by a server that was killed.
void remove_if_stale(const std::filesystem::path& socket_file) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (socket_file.native().size() >= sizeof(address.sun_path))
    reject("the path of a socket may have {} bytes, and {} has more", sizeof(address.sun_path) - 1,
           quote(socket_file.string()));
  std::ranges::copy(socket_file.native(), address.sun_path);
  std::error_code ignored;
  if (!std::filesystem::is_socket(socket_file, ignored)) return;
  const Descriptor probe(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (connect(probe.get(), reinterpret_cast<sockaddr*>(&address), sizeof(address)) != 0 &&
      errno == ECONNREFUSED)
    std::filesystem::remove(socket_file, ignored);
}

}  // namespace

struct HttpListener::State {
  void bind_socket();
  void bind_port();
  void add_handlers();
  std::optional<HttpResponse> turn_away(const httplib::Request& request,
                                        httplib::Response& response) const;
  HttpResponse take_post(const ServedPath& path, const httplib::Request& request,
                         const httplib::ContentReader& read);
  HttpResponse too_large(const ServedPath* path) const;
  void finish(const httplib::Request& request, httplib::Response& response) const;

  const ServeConfig& config;
  const Gate& gate;
  Service* service = nullptr;
  httplib::Server server;
  int port = 0, listening = -1;
  std::atomic<int64_t> body_bytes = 0;
  std::thread accepting;
};

void HttpListener::State::bind_socket() {
  remove_if_stale(config.socket);
  server.set_address_family(AF_UNIX);
  // The file takes its mode from the socket, so nobody else can connect even for a moment.
  server.set_socket_options([this](int socket) { fchmod(listening = socket, S_IRUSR | S_IWUSR); });
  // The library takes a leading @ for an abstract socket, which anybody may use.
  const std::string path =
      (config.socket.native().starts_with('@') ? "./" : "") + config.socket.native();
  if (!server.bind_to_port(path, kUsualPort))
    reject("cannot listen on the socket {}: {}", config.socket.string(), system_message());
}

void HttpListener::State::bind_port() {
  server.set_tcp_nodelay(true);
  // The library's SO_REUSEPORT would let a second server silently take half of the requests.
  server.set_socket_options([this](int socket) {
    httplib::set_socket_opt(listening = socket, SOL_SOCKET, SO_REUSEADDR, 1);
  });
  const auto wanted = static_cast<int>(config.port.value_or(kUsualPort));
  errno = EADDRNOTAVAIL;
  if (wanted == 0) port = server.bind_to_any_port(config.host);
  if (wanted > 0 && server.bind_to_port(config.host, wanted)) port = wanted;
  if (port <= 0)
    reject("cannot listen on port {} of {}: {}. Give another port or host.", wanted,
           quote(config.host), system_message());
}

HttpResponse HttpListener::State::too_large(const ServedPath* path) const {
  return error_response(
      path, 413,
      fmt::format("the body is larger than the server's max_body_size, which is {}",
                  format_bytes(config.body_bytes())));
}

/// Looks only at the headers.
std::optional<HttpResponse> HttpListener::State::turn_away(const httplib::Request& request,
                                                           httplib::Response& response) const {
  const ServedPath* path = find_served_path(request.path);
  if (is_out_of_step())
    return error_response(path, 400, "an earlier request on this connection was malformed");
  const Gate::Caller caller{request.get_header_value("Host"), request.get_header_value("Origin"),
                            request.get_header_value("Authorization")};
  if (const auto denial = gate.check(caller, path != nullptr && path->is_public))
    return error_response(path, denial->status, denial->reason);
  if (path == nullptr) {
    Words paths;
    for (const ServedPath& served : served_paths()) paths.emplace_back(served.path);
    return error_response(path, 404,
                          fmt::format("there is no path {}. {}", quote(request.path),
                                      offer_names(request.path, paths)));
  }
  if ((request.method == "HEAD" ? "GET" : request.method) != path->method) {
    response.set_header("Allow", std::string(path->method));
    return error_response(path, 405, fmt::format("{} takes only {}", path->path, path->method));
  }
  if (std::cmp_greater(request.get_header_value_u64("Content-Length"), config.body_bytes()))
    return too_large(path);
  if (request.is_multipart_form_data() || request.has_header("Content-Encoding"))
    return error_response(path, 415, "the body must be plain JSON, neither compressed nor a form");
  if (path->method == "POST") return std::nullopt;
  return service->respond(*path, "", "");
}

HttpResponse HttpListener::State::take_post(const ServedPath& path, const httplib::Request& request,
                                            const httplib::ContentReader& read) {
  std::atomic<int64_t>& admitted = service->meters().in_progress;
  const std::shared_ptr<void> leave(nullptr, [&](void* /*unused*/) { --admitted; });
  if (++admitted > config.max_queue)
    return error_response(
        &path, 503,
        fmt::format("the server is busy, and its max_queue is {}. Try again.", config.max_queue));
  std::string body;
  const std::shared_ptr<void> give_back(nullptr,
                                        [&](void* /*unused*/) { body_bytes -= std::ssize(body); });
  std::optional<HttpResponse> refusal;
  const Stopwatch watch;
  const auto append = [&](const char* bytes, size_t count) {
    body.append(bytes, count);
    const int64_t in_all = body_bytes += static_cast<int64_t>(count);
    if (std::ssize(body) > config.body_bytes()) {
      refusal = too_large(&path);
    } else if (in_all > bytes_for_bodies(config) && std::ssize(body) > kSmallBodyBytes) {
      refusal =
          error_response(&path, 503, "the server is busy with other large requests. Try again.");
    } else if (watch.seconds() > kStalledSeconds + double(body.size()) / kLeastBytesInSecond) {
      refusal = error_response(&path, 408, "the body arrives too slowly");
    }
    return !refusal;
  };
  if (read(append)) return service->respond(path, request.get_header_value("Content-Type"), body);
  is_out_of_step() = true;
  return refusal.value_or(
      error_response(&path, 400, "the body ended early, or its chunks are malformed"));
}

/// Every response passes through here, also those that the library makes itself.
void HttpListener::State::finish(const httplib::Request& request,
                                 httplib::Response& response) const {
  if (service->is_draining() && !response.has_header("Connection")) {
    response.headers.erase("Keep-Alive");
    response.set_header("Connection", "close");
  }
  const ServedPath* path = find_served_path(request.path);
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - request.start_time_;
  service->meters().count_request(path != nullptr ? path->path : "other", response.status,
                                  time.count());
}

void HttpListener::State::add_handlers() {
  using Handling = httplib::Server::HandlerResponse;
  server.set_pre_routing_handler(
      [this](const httplib::Request& request, httplib::Response& response) {
        std::optional<HttpResponse> early = turn_away(request, response);
        if (!early) return Handling::Unhandled;
        put(std::move(*early), response);
        return Handling::Handled;
      });
  for (const ServedPath& path : served_paths()) {
    if (path.method != "POST") continue;
    server.Post(std::string(path.path),
                [this, &path](const httplib::Request& request, httplib::Response& response,
                              const httplib::ContentReader& read) {
                  put(take_post(path, request, read), response);
                });
  }
  server.set_error_handler([this](const httplib::Request& request, httplib::Response& response) {
    if (!response.body.empty()) return Handling::Unhandled;
    is_out_of_step() = true;
    const ServedPath* path = find_served_path(request.path);
    put(response.status == 413
            ? too_large(path)
            : error_response(path, response.status, httplib::status_message(response.status)),
        response);
    return Handling::Handled;
  });
  server.set_post_routing_handler(std::bind_front(&State::finish, this));
}

HttpListener::HttpListener(const ServeConfig& config, const Gate& gate)
    : state_(new State{config, gate}) {
  httplib::Server& server = state_->server;
  server.new_task_queue = [&config] {
    return new ConnectionThreads(config.max_queue + kSpareConnections);
  };
  server.set_keep_alive_max_count(INT32_MAX)
      .set_keep_alive_timeout(kIdleSeconds)
      .set_read_timeout(kStalledSeconds)
      .set_write_timeout(kStalledSeconds)
      .set_payload_max_length(config.body_bytes())
      .set_default_headers({{"X-Content-Type-Options", "nosniff"}});
  config.socket.empty() ? state_->bind_port() : state_->bind_socket();
}

HttpListener::~HttpListener() { drain(); }

std::string HttpListener::address() const {
  const ServeConfig& config = state_->config;
  if (!config.socket.empty()) return config.socket;
  const bool is_six = config.host.find(':') != std::string::npos;
  return fmt::format("http://{}:{}", is_six ? "[" + config.host + "]" : config.host, state_->port);
}

void HttpListener::start(Service& service) {
  state_->service = &service;
  state_->add_handlers();
  state_->accepting = std::thread([this] {
    if (state_->server.listen_after_bind()) return;
    log_text(LogLevel::kError, "error: cannot accept connections: " + system_message());
    kill(getpid(), SIGTERM);
  });
  state_->server.wait_until_ready();
}

void HttpListener::drain() {
  if (state_->accepting.joinable()) {
    state_->service->start_draining();
    // Closing the socket would reset the connections that wait to be accepted.
    pollfd waiting{state_->listening, POLLIN, 0};
    for (const Stopwatch watch; poll(&waiting, 1, 0) > 0 && watch.seconds() < 1;)
      std::this_thread::yield();
    state_->server.stop();
    state_->accepting.join();
  }
  std::error_code ignored;
  if (!state_->config.socket.empty()) std::filesystem::remove(state_->config.socket, ignored);
}

}  // namespace squall
