// Lists as programs print them into a cell of text: ['a', 'b'], ('a',), {'a'} and set() by Python,
// ['a' 'b'] by NumPy, ["a"] by JSON, [a, b] by Spark, and {a,b} by PostgreSQL.
#pragma once

#include <functional>
#include <optional>
#include <string_view>

namespace squall {

/// What stands between the brackets, if the text could be a list. (12) and (1,200) could not, since
/// accountants write negative numbers so.
std::optional<std::string_view> inside_brackets(std::string_view text);

/// The same, but only if it is a list and no name such as (unknown), or [a]|[b].
std::optional<std::string_view> inside_list(std::string_view text, std::string_view separator);

/// Whether the first item of a list has quotes.
bool starts_with_text(std::string_view inside);

/// Passes on each item of a list, without its quotes and escapes. Returns false if the quotes do
/// not enclose whole items.
bool split_list(std::string_view inside, std::string_view separator,
                const std::function<void(std::string_view)>& take);

}  // namespace squall
