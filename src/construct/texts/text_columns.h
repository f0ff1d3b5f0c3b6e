// The builders of features whose cells are text. A missing value counts as an empty text.
#pragma once

#include "construct/columns/column_builder.h"
#include "text/tokens/tokenizer.h"

namespace squall {

/// The transform text_hash.
std::unique_ptr<ColumnBuilder> hashed_column(Workspace& workspace, const FeatureSpec& spec);

/// Gives each row a list of at most `most_tokens` for each of the feature's columns. The tokenizer
/// must outlive the builder.
std::unique_ptr<ColumnBuilder> token_column(Workspace& workspace, const FeatureSpec& spec,
                                            const Tokenizer& tokenizer, int64_t most_tokens,
                                            std::string transform);

}  // namespace squall
