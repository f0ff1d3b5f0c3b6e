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

/// Over the steps. A long line is drawn as the means of runs of points. Nothing, without any.
Html line_chart(const std::string& title, const std::vector<Line>& lines, Floor floor);

struct Bar {
  std::string name;
  /// Laid end to end.
  std::vector<double> pieces;
};

/// `pieces` names them, and their colours run from `first_colour`.
Html bar_chart(const std::string& title, const std::vector<Bar>& bars,
               const std::vector<std::string>& pieces, size_t first_colour = 0);

Html swatch(size_t colour, bool dashed = false);

/// With three or four digits, as in 0.8123, 41.8 or 1.94M.
std::string short_number(double value);

}  // namespace squall
