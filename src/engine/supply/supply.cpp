// Rows that are all on this GPU are never copied: the kernels read them through their places. Any
// others are gathered into one matrix, from this GPU's rows, the staged ones and the peers'.
//
// A learnable row that several ranks or batches read is numbered once at its owner. Its gradient is
// then one sum, in the order of the batches and the ranks.
#include "engine/supply/supply.h"

#include "engine/device/transfer.h"
#include "engine/program/operations.h"
#include "engine/supply/numbering.h"

namespace squall {
namespace {

Value table_of(Program& program, const at::Tensor& tensor, int64_t width) {
  Value table = Value::of(program.outside(tensor), {tensor.defined() ? tensor.size(-2) : 0}, width);
  table.is_half = tensor.defined() && tensor.scalar_type() == at::kHalf;
  return table;
}

Value at_places(Value table, const List& places) {
  table.rows = places.count;
  table.places = places.items;
  return table;
}

/// Of one type, rank after rank.
template <typename ByRank>
auto of_type(const ByRank& lists, int type) {
  return lists |
         std::views::transform([=](const auto& by_type) { return std::span(by_type[type]); });
}

}  // namespace

RowTables RowTables::of(const OwnedRows& host, const Resident& resident) {
  RowTables tables{host};
  for (const ResidentRows& rows : resident.rows) tables.device.push_back(rows.state);
  return tables;
}

Supply::Supply(Tape& tape, Feeds& feeds, const Sources& sources, std::span<const SampleForm> forms,
               const std::vector<int64_t>& feature_widths, const RowTables& tables)
    : used(feature_widths.size()),
      tape_(tape),
      feeds_(feeds),
      sources_(sources),
      routes_(tape.program, sources.peers, sources.graph.layout(),
              2 * std::ssize(forms) * std::ssize(used)) {
  const Schema& schema = sources.graph.schema();
  const std::vector<Value> none(used.size());
  for (const SampleForm& form : forms) {
    batches.push_back({sources.edges
                           ? draw_sample(tape.program, feeds, schema, *sources.edges, form)
                           : feed_sample(tape.program, feeds, schema, form),
                       none, none, none});
  }
  Later later;
  for (int type = 0; type < std::ssize(used); ++type) {
    for (size_t i = 0; i < forms.size(); ++i) {
      if (!batches[i].sample.inputs[type]) continue;
      if (feature_widths[type] > 0)
        add_features(forms[i], type, feature_widths[type], batches[i], later);
      if (tables.stays_on_host(type)) add_host_rows(forms[i], type, tables.host, batches[i]);
    }
    if (tables.device[type].defined()) add_rows(forms, type, tables.device[type], later);
  }
  routes_.count();
  for (const auto& step : later) step();
}

void Supply::add_features(const SampleForm& form, int type, int64_t width, Supplied& batch,
                          Later& later) {
  Program& program = tape_.program;
  const ResidentFeatures& resident = sources_.resident.features[type];
  const Value table = table_of(program, resident.rows, width);
  const Extent inputs = batch.sample.inputs[type].count;
  const bool is_sharded = sources_.shards[type];
  List slots;
  Value staged, &out = batch.features[type];
  if (sources_.edges) {
    slots = {batch.sample.nodes[type], inputs};
    if (resident.slots.defined()) slots = look_up(program, program.outside(resident.slots), slots);
    if (!is_sharded) return void(out = at_places(table, slots));
  } else {
    const auto rows = [=, get = form.batch]() -> const DeviceRows& {
      return *get().features[type].device;
    };
    const Extent sent = feeds_.count([=] { return rows().staged.size(0); });
    staged = Value::of(
        feeds_.rows(sent, width * rows().staged.element_size(), [=] { return rows().staged; }),
        inputs, width);
    staged.is_half = rows().staged.scalar_type() == at::kHalf;
    if (resident.copied == 0 && !is_sharded) return void(out = staged);
    slots = {feeds_.rows(inputs, sizeof(int32_t), [=] { return rows().places; }), inputs};
  }
  const DeviceRoutes::Found found =
      routes_.find_holders(slots, resident.copied, /*keeps_own=*/true);
  std::vector<taped::Part> parts = {{at_places(table, found.own)}};
  if (staged) parts.push_back({at_places(staged, found.staged)});
  if (!is_sharded) return void(out = taped::sum(tape_, inputs, width, parts));
  const int64_t gpus = sources_.graph.layout().ranks_per_host;
  const int64_t bound = std::min(
      sources_.edges ? batch.sample.all_ranks[type]
                     : feeds_.bound([=, get = form.batch] { return get().all_ranks[type]; }),
      (gpus - 1) * divide_up(resident.sharded, gpus));
  later.emplace_back([=, this, &out, route = routes_.ask(found)]() mutable {
    const Delivery delivery = routes_.send_requests(route, bound);
    parts.push_back({deliver(tape_, sources_.peers, delivery, table, delivery.wanted)});
    out = taped::sum(tape_, inputs, width, parts);
  });
}

void Supply::add_host_rows(const SampleForm& form, int type, const OwnedRows& host,
                           Supplied& batch) {
  ensure(sources_.edges == nullptr, "the host knows which of its rows are read");
  const Delivery delivery = ask_for_rows(form, type, batch.sample)();
  const Extent count = delivery.wanted.count;
  const int64_t width = host.widths()[type];
  const Region staged =
      feeds_.rows(count, width * int64_t{sizeof(float)},
                  [=, &host, get = form.batch, device = torch_device(&tape_.program.device())] {
                    return stage(device, host.read(type, get().row_route.all_asked(type)));
                  });
  const Value held = tape_.learn(
      Value::of(staged, count, width),
      [&kept = batch.host_gradients[type]](const Value& gradients) { kept = gradients; },
      Tape::Call::kAlways);
  batch.rows[type] = deliver(tape_, sources_.peers, delivery, held, {{}, count});
}

/// The result may be called once the routes have been counted.
std::function<Delivery()> Supply::ask_for_rows(const SampleForm& form, int type,
                                               const WiredSample& sample) {
  const Graph& graph = sources_.graph;
  const Extent inputs = sample.inputs[type].count;
  if (!sources_.edges) {
    const auto route = [batch = form.batch]() -> const Route& { return batch().row_route; };
    Delivery delivery =
        feed_route(tape_.program, feeds_, sources_.peers, type, form.partial_sums, route);
    delivery.wanted = feeds_.list([=, &graph] {
      return of_type(route().asked, type) | std::views::transform([=, &graph](auto nodes) {
               return nodes | std::views::transform([=, &graph](GlobalId node) {
                        return graph.owned_index(type, node);
                      });
             });
    });
    (delivery.shares ? delivery.arrival.to.rows : delivery.wanted.count) = inputs;
    return [=] { return delivery; };
  }
  const List nodes{sample.nodes[type], inputs};
  if (sources_.peers.size() == 1) return [=] { return Delivery{nodes}; };
  const int64_t bound =
      std::min(sample.all_ranks[type], sources_.peers.size() * graph.owned_count(type));
  return [=, this, route = routes_.ask(routes_.find_holders(nodes, 0, /*keeps_own=*/false))] {
    return routes_.send_requests(route, bound);
  };
}

void Supply::add_rows(std::span<const SampleForm> forms, int type, const at::Tensor& table,
                      Later& later) {
  std::vector<std::pair<Value*, std::function<Delivery()>>> askers;
  for (size_t i = 0; i < forms.size(); ++i) {
    if (batches[i].sample.inputs[type])
      askers.emplace_back(&batches[i].rows[type], ask_for_rows(forms[i], type, batches[i].sample));
  }
  if (askers.empty()) return;
  later.emplace_back([=, this] {
    std::vector<Delivery> deliveries;
    std::vector<List> picks;
    int64_t most = 0;
    for (const auto& [out, ask] : askers)
      most += picks.emplace_back(deliveries.emplace_back(ask()).wanted).count.bound;
    Value held = table_of(tape_.program, table, table.size(-1));
    const bool repeats = askers.size() > 1 || sources_.peers.size() > 1;
    if (tape_.learns()) {
      Numbering distinct(tape_.program, held.rows.bound, most);
      if (repeats) picks = distinct.add(picks);
      UsedRows& own = used[type] = {repeats ? distinct.nodes() : picks[0]};
      held = tape_.learn(
          at_places(held, own.places),
          [&own](const Value& gradients) { own.gradients = gradients; }, Tape::Call::kAlways);
      if (!repeats) return void(*askers[0].first = held);
    }
    for (size_t i = 0; i < askers.size(); ++i)
      *askers[i].first = deliver(tape_, sources_.peers, deliveries[i], held, picks[i]);
  });
}

Value Supply::to_targets(const SampleForm& form, int type, const Value& embeddings) const {
  if (!form.serves_targets || sources_.peers.size() == 1) return embeddings;
  const Delivery delivery =
      feed_route(tape_.program, feeds_, sources_.peers, type, /*has_bags=*/false,
                 [batch = form.batch]() -> const Route& { return batch().target_route; });
  const List picks =
      feeds_.list([=, batch = form.batch] { return of_type(batch().seeds.slots, type); });
  return deliver(tape_, sources_.peers, delivery, embeddings, picks);
}

}  // namespace squall
