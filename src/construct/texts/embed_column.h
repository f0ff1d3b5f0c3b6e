#pragma once

#include "construct/assemble/whole_graph.h"
#include "engine/transformer/transformer.h"
#include "engine/transformer/vector_journal.h"

namespace squall {

/// Replaces a column of tokens with their vectors, in numbers of the `dtype`. The `recipe` names
/// the model and its readout, and so tells the journal's blocks apart.
void embed_column(Workspace& workspace, const Transformer& transformer, const std::string& recipe,
                  VectorJournal& journal, DType dtype, ColumnData& column);

}  // namespace squall
