// The module squall._core: include/squall as Python sees it. python/squall gives it its manners.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "python/tensors.h"
#include "squall/squall.h"

namespace squall::api {
namespace {

namespace nb = nanobind;
using namespace nb::literals;
using Text = std::string;
using Texts = std::vector<Text>;
using Path = std::filesystem::path;
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

void bind_ranks(nb::module_& module) {
  nb::class_<Ranks>(module, "Ranks")
      .def(nb::init<int>(), "seconds"_a, WithoutGil())
      .def_prop_ro("rank", &Ranks::rank)
      .def_prop_ro("size", &Ranks::size)
      .def_prop_ro("variables", &Ranks::variables)
      .def("greatest", &Ranks::greatest, WithoutGil())
      .def("finish", &Ranks::finish, "seconds"_a, WithoutGil());
}

void bind_graph(nb::module_& module) {
  nb::class_<Column>(module, "Column")
      .def_ro("width", &Column::width)
      .def_ro("is_feature", &Column::is_feature)
      .def_ro("num_classes", &Column::num_classes)
      .def_ro("class_names", &Column::class_names);
  nb::class_<Type>(module, "Type")
      .def_ro("name", &Type::name)
      .def_ro("count", &Type::count)
      .def_ro("columns", &Type::columns)
      .def_ro("splits", &Type::splits);
  const auto write = [](const Graph& graph, const Path& folder, const Text& type, bool embeddings,
                        Nodes nodes, Values<const float> vectors, Nodes classes, Texts names) {
    graph.write(folder, type, embeddings ? ResultKind::kEmbeddings : ResultKind::kPredictions,
                {nodes, std::move(vectors), classes, std::move(names)});
  };
  // A tensor holds plain numbers, whichever kind of id they are.
  const auto original_ids = [](const Graph& graph, const Text& type, Nodes nodes) {
    const OriginalIds originals = graph.original_ids(type, nodes);
    const auto numbers = std::make_shared<std::vector<int64_t>>();
    for (const OriginalId id : originals.all()) numbers->push_back(value(id));
    return Ids{numbers->data(), originals.rows, 1, numbers};
  };
  const auto global_ids = [](const Graph& graph, const Text& type, Nodes numbers) {
    std::vector<OriginalId> originals;
    for (const int64_t number : numbers) originals.push_back(OriginalId{number});
    return graph.global_ids(type, originals);
  };
  nb::class_<Graph>(module, "Graph")
      .def(nb::init<const Ranks&, const Path&>(), WithoutGil())
      .def("node_types", &Graph::node_types)
      .def("relations", &Graph::relations)
      .def("node_type", &Graph::node_type)
      .def("nodes", &Graph::nodes, "type"_a, "split"_a.none(), WithoutGil())
      .def("read", &Graph::read, WithoutGil())
      .def("original_ids", original_ids, WithoutGil())
      .def("global_ids", global_ids, WithoutGil())
      .def("raw_ids", &Graph::raw_ids, WithoutGil())
      .def("write", write, WithoutGil());
}

void bind_batches(nb::module_& module) {
  nb::class_<Block>(module, "Block")
      .def_ro("num_sources", &Block::num_sources)
      .def_ro("num_dests", &Block::num_dests)
      .def_ro("edges", &Block::edges)
      .def_ro("edge_features", &Block::edge_features);
  nb::class_<Links>(module, "Links")
      .def_ro("edges", &Links::edges)
      .def_ro("negatives", &Links::negatives);
  nb::class_<Batch>(module, "Batch")
      .def_ro("global_size", &Batch::global_size)
      .def_ro("blocks", &Batch::blocks)
      .def_ro("inputs", &Batch::inputs)
      .def_ro("num_seeds", &Batch::num_seeds)
      .def_ro("features", &Batch::features)
      .def_ro("labels", &Batch::labels)
      .def_ro("links", &Batch::links);
}

void bind_loaders(nb::module_& module) {
  nb::class_<Sampling>(module, "Sampling")
      .def(nb::init<std::vector<ByName<int64_t>>, ByName<Texts>, ByName<Texts>, int64_t, Texts,
                    ByName<Text>, std::optional<int64_t>, std::optional<Text>,
                    std::optional<int64_t>>(),
           "fanouts"_a, "features"_a, "edge_features"_a, "seed"_a, "link_splits"_a, "reverses"_a,
           "cache_bytes"_a.none(), "device"_a.none(), "resident_bytes"_a.none());
  module.def("why_not_on_device", &why_not_on_device, WithoutGil());
  nb::class_<Order>(module, "Order").def(nb::init<int64_t, bool>());
  nb::class_<NodeSeeds>(module, "NodeSeeds")
      .def(nb::init<Text, std::optional<Text>, std::optional<std::vector<int64_t>>,
                    std::optional<Text>>(),
           "type"_a, "split"_a.none(), "nodes"_a.none(), "label"_a.none());
  nb::class_<LinkSeeds>(module, "LinkSeeds").def(nb::init<Texts, Text, Text, int64_t, bool>());
  nb::class_<Epoch>(module, "Epoch")
      .def("wait", &Epoch::wait, WithoutGil())
      .def("next", &Epoch::next, WithoutGil())
      .def("leave", &Epoch::leave, WithoutGil());
  nb::class_<Loader>(module, "Loader")
      .def(nb::init<const Graph&, const NodeSeeds&, const Order&, const Sampling&>(), WithoutGil())
      .def(nb::init<const Graph&, const LinkSeeds&, const Order&, const Sampling&>(), WithoutGil())
      .def_static("sweep", &Loader::sweep, WithoutGil())
      .def("steps", &Loader::steps)
      .def("epoch", &Loader::epoch, WithoutGil());
}

void bind_rows(nb::module_& module) {
  using Tables = std::map<Text, Rows>;
  nb::class_<Rows>(module, "Rows")
      .def_static("learnable", &Rows::learnable, WithoutGil())
      .def_static("scratch", &Rows::scratch, WithoutGil())
      .def("own", &Rows::own)
      .def("read", &Rows::read, WithoutGil())
      .def("update", &Rows::update, WithoutGil());
  module.def("save_checkpoint", [](const Graph& graph, const Path& folder, const Tables& rows,
                                   const nb::bytes& bytes) {
    const std::string_view state(bytes.c_str(), bytes.size());
    const nb::gil_scoped_release release;
    save_checkpoint(graph, folder, rows, state);
  });
  module.def("load_checkpoint", [](const Graph& graph, const Path& folder, const Tables& rows) {
    Text state;
    {
      const nb::gil_scoped_release release;
      state = load_checkpoint(graph, folder, rows);
    }
    return nb::bytes(state.data(), state.size());
  });
}

}  // namespace
}  // namespace squall::api

// NOLINTNEXTLINE: the macro's own code.
NB_MODULE(_core, module) {
  namespace nb = nanobind;
  // A rank that fails exits while threads still hold some of these objects.
  nb::set_leak_warnings(false);
  module.attr("__version__") = SQUALL_VERSION;
  const nb::exception<squall::InputError> input(module, "InputError", PyExc_ValueError);
  const nb::exception<squall::RunError> run(module, "RunError", PyExc_RuntimeError);
  const nb::exception<squall::PeerError> peer(module, "PeerError", run);
  squall::api::bind_ranks(module);
  squall::api::bind_graph(module);
  squall::api::bind_batches(module);
  squall::api::bind_loaders(module);
  squall::api::bind_rows(module);
}
