// What the public classes hide.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>

#include "cluster/comm/group.h"
#include "graph/graph.h"
#include "squall/squall.h"
#include "engine/fetch/learnable_rows.h"

namespace squall::api {

struct Ranks::State {
  explicit State(int seconds);

  /// For the caller's thread.
  Group& group() const;
  /// Collective. One for a loader's thread, which is used again once every rank has let go of it.
  std::shared_ptr<Group> spare_group();

  /// Collective. If `check` throws an InputError on any rank, this throws the first on all.
  void check_together(const std::function<void()>& check) const;

  Layout layout;
  int threads = 1;
  std::vector<std::string> variables;
  std::unique_ptr<World> world;
  std::vector<std::shared_ptr<Group>> spares;

  /// Guards what follows, and every epoch's state.
  std::mutex mutex;
  std::condition_variable changed;
  int running_epochs = 0;
  bool finished = false;
};

struct Graph::State {
  std::shared_ptr<Ranks::State> ranks;
  squall::Graph graph;

  int type(const std::string& name) const { return graph.schema().node_type(name, "node_type"); }
};

struct Rows::State {
  std::shared_ptr<const Graph::State> graph;
  int type;
  LearnableRows rows;
};

}  // namespace squall::api
