#pragma once

#include "text/pretrained/model_files.h"

namespace squall {

/// What a tokenizer.json would hold for the tokenizer that `transformers` makes of these files.
Json describe_tokenizer(const ModelFiles& files, Family family);

}  // namespace squall
