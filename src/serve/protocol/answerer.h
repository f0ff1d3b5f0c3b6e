// All that the server knows of a model.
#pragma once

#include <exception>
#include <span>

#include "serve/protocol/query.h"

namespace squall {

/// A query on its way through the server. It leaves with a reply or with an error.
struct Errand {
  Query query;
  Reply reply;
  std::exception_ptr error;
};

class Answerer {
 public:
  virtual ~Answerer() = default;

  /// Settles every errand, and one's error never spoils another. Only one thread may call it.
  virtual void answer(std::span<Errand* const> errands) = 0;

  /// What is being served. Any thread may call it.
  virtual const Reply& description() const = 0;
};

}  // namespace squall
