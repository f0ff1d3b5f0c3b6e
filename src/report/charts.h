// Figures in inline SVG. Colours are the style sheet's classes c0 to c7.
#pragma once

#include "report/html.h"
#include "report/run_record.h"

namespace squall {

struct Line {
  std::string name;
  Series points;
  size_t colour = 0;
  bool dashed = false;
};

enum class Floor : uint8_t { kLowestPoint, kZero };

/// Draws lines against the step. A long line is drawn as the means of runs of points. The result is
/// empty if there are no points.
Html line_chart(const std::string& title, const std::vector<Line>& lines, Floor floor);

struct Bar {
  std::string name;
  /// The lengths of the bar's pieces, which are laid end to end.
  std::vector<double> pieces;
};

/// Draws stacked bars. `pieces` names the pieces of each bar, whose colours run from
/// `first_colour`.
Html bar_chart(const std::string& title, const std::vector<Bar>& bars,
               const std::vector<std::string>& pieces, size_t first_colour = 0);

Html swatch(size_t colour, bool dashed = false);

/// Formats a number with up to four significant digits, as in 0.8123, 41.8 or 1.94M.
std::string short_number(double value);

}  // namespace squall
