// The sockets and the HTTP of the server. Only listener.cpp sees cpp-httplib.
#pragma once

#include "serve/http/service.h"

namespace squall {

class HttpListener {
 public:
  /// Binds the address, so that one which is taken is rejected before any model is loaded. The
  /// arguments must outlive it.
  HttpListener(const ServeConfig& config, const Gate& gate);
  HttpListener(const HttpListener&) = delete;
  HttpListener& operator=(const HttpListener&) = delete;
  ~HttpListener();

  /// As in http://127.0.0.1:8080, or the path of a Unix socket.
  std::string address() const;

  /// Starts to take requests, on threads of its own. The `service` must live until `drain` returns.
  void start(Service& service);

  /// Takes no more connections, and waits until every request that has come in is answered.
  void drain();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace squall
