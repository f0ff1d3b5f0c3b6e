// Programs spell one value in several ways: 7 and 7.0, true and True, and text in composed or
// decomposed Unicode. These functions tell which spellings mean the same.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "formats/tables/cells.h"

namespace squall {

/// A quick test. If it fails, the text is already in its normal form.
bool may_change_form(std::string_view text);

/// Returns the text in Unicode's composed form, NFC, with plain spaces for no-break ones. A
/// time in ISO 8601 gets its shortest form, which at midnight is its date.
std::string normal_form(std::string_view text);

/// Returns the normal form with the differences of letter case removed, in any script.
std::string without_case(std::string_view text);

/// Returns one text for all the spellings of a category or class.
std::string usual_spelling(std::string_view text);

/// The items of a name that is a printed list. There are none if it could as well be one name, as
/// [deleted] could.
std::vector<std::string> items_in(std::string_view name);

/// Rejects a name that has such items.
void reject_if_list(const Cells& cells, int64_t row, std::string_view name);

/// Returns words for a message, which say how many rows of the batch share a fault.
std::string count_in_batch(const Cells& cells, int64_t count);

}  // namespace squall
