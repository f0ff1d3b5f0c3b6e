#include "serve/protocol/query.h"

namespace squall {

std::string text_of(const Reply& reply) {
  return reply.dump(-1, ' ', false, Reply::error_handler_t::replace);
}

}  // namespace squall
