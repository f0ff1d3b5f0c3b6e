#include "report/charts.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace squall {
namespace {

constexpr double kWidth = 480, kHeight = 260, kLeft = 56, kRight = 20, kTop = 10, kBottom = 40;
constexpr size_t kMostPoints = 400, kMostDots = 40, kColours = 8;

struct Point {
  double x, y;
};

std::string pixels(double value) { return fmt::format("{:.1f}", value); }
std::string colour_class(size_t colour) { return fmt::format("c{}", colour % kColours); }

Html label(Point at, const char* anchor, const Html& text) {
  return {"text", {{"x", pixels(at.x)}, {"y", pixels(at.y)}, {"text-anchor", anchor}}, text};
}

Html figure(const std::string& title, double height, const Html& drawing, const Html& legend) {
  const Html svg("svg",
                 {{"viewBox", fmt::format("0 0 {} {}", kWidth, height)},
                  {"role", "img"},
                  {"aria-label", title}},
                 drawing);
  return element("figure", element("figcaption", title) + svg + element("p", legend, "legend"));
}

/// An axis that covers a range with ticks at round numbers, no closer together than `finest`.
struct Axis {
  Axis(double least, double most, double finest) {
    const double span = std::max({most - least, 1e-3 * std::abs(most), 1e-12});
    const double unit = std::pow(10, std::floor(std::log10(span / 5)));
    for (const double factor : {10, 5, 2, 1}) {
      if (span / (unit * factor) <= 6) step = std::max(unit * factor, finest);
    }
    first = std::floor(least / step) * step;
    ticks = static_cast<int>(std::clamp(std::ceil((most - first) / step), 1.0, 10.0));
  }

  double share(double value) const { return (value - first) / (step * ticks); }

  double first, step = 1;
  int ticks;
};

std::vector<Point> thinned(const Series& series) {
  constexpr double kLargest = 1e30;
  const size_t run = (series.size() + kMostPoints - 1) / kMostPoints;
  std::vector<Point> points;
  for (auto next = series.begin(); next != series.end();) {
    Point sum{0, 0};
    double count = 0;
    for (size_t i = 0; i < run && next != series.end(); ++i, ++next, ++count)
      sum = {sum.x + double(next->first), sum.y + std::clamp(next->second, -kLargest, kLargest)};
    points.push_back({sum.x / count, sum.y / count});
  }
  return points;
}

struct Plot {
  Axis across, up;

  Point place(Point point) const {
    return {kLeft + across.share(point.x) * (kWidth - kLeft - kRight),
            kHeight - kBottom - up.share(point.y) * (kHeight - kTop - kBottom)};
  }

  Html grid() const {
    Html drawing = label({(kLeft + kWidth - kRight) / 2, kHeight - 4}, "middle", "step");
    for (int i = 0; i <= up.ticks; ++i) {
      const double value = up.first + i * up.step, y = place({0, value}).y;
      drawing += Html(
          "path",
          {{"class", "grid"}, {"d", fmt::format("M{} {:.1f}H{}", kLeft, y, kWidth - kRight)}}, {});
      drawing +=
          label({kLeft - 6, y + 4}, "end", short_number(std::abs(value) < up.step / 2 ? 0 : value));
    }
    for (int i = 0; i <= across.ticks; ++i) {
      const double value = across.first + i * across.step;
      drawing +=
          label({place({value, 0}).x, kHeight - kBottom + 17}, "middle", short_number(value));
    }
    return drawing;
  }

  Html draw(const Line& line, const std::vector<Point>& points) const {
    std::string corners;
    Html dots;
    for (const Point& point : points) {
      const Point at = place(point);
      corners += fmt::format("{:.1f},{:.1f} ", at.x, at.y);
      if (points.size() > kMostDots) continue;
      dots +=
          Html("circle", {{"cx", pixels(at.x)}, {"cy", pixels(at.y)}, {"r", "2.5"}},
               element("title", fmt::format("{}, step {}: {:.5g}", line.name, point.x, point.y)));
    }
    return element("g", Html("polyline", {{"points", corners}}, element("title", line.name)) + dots,
                   colour_class(line.colour) + (line.dashed ? " dashed" : ""));
  }
};

}  // namespace

std::string short_number(double value) {
  for (const auto& [unit, letter] : {std::pair(1e9, 'G'), {1e6, 'M'}, {1e3, 'k'}}) {
    if (std::abs(value) >= std::max(unit, 1e4))
      return fmt::format("{:.4g}{}", value / unit, letter);
  }
  return fmt::format("{:.4g}", value);
}

Html swatch(size_t colour, bool dashed) {
  return element("i", {}, colour_class(colour) + (dashed ? " dashed" : ""));
}

Html line_chart(const std::string& title, const std::vector<Line>& lines, Floor floor) {
  std::vector<std::vector<Point>> points;
  std::vector<Point> all;
  for (const Line& line : lines)
    std::ranges::copy(points.emplace_back(thinned(line.points)), std::back_inserter(all));
  if (all.empty()) return {};
  const auto [lowest, highest] = std::ranges::minmax(all, {}, &Point::y);
  const Plot plot{{0, std::ranges::max(all, {}, &Point::x).x, 1},
                  {floor == Floor::kZero ? std::min(0.0, lowest.y) : lowest.y, highest.y, 0}};
  Html drawing = plot.grid(), legend;
  for (size_t i = 0; i < lines.size(); ++i) {
    if (points[i].empty()) continue;
    drawing += plot.draw(lines[i], points[i]);
    if (lines.size() > 1)
      legend += element("span", swatch(lines[i].colour, lines[i].dashed) + lines[i].name);
  }
  return figure(title, kHeight, drawing, legend);
}

Html bar_chart(const std::string& title, const std::vector<Bar>& bars,
               const std::vector<std::string>& pieces, size_t first_colour) {
  constexpr double kRow = 22, kStart = 92, kLongest = kWidth - kStart - 56;
  if (bars.empty()) return {};
  const auto sum = [](const Bar& bar) { return std::reduce(bar.pieces.begin(), bar.pieces.end()); };
  const double most = std::max(sum(std::ranges::max(bars, {}, sum)), 1e-12);
  Html drawing, legend;
  double y = 2;
  for (const Bar& bar : bars) {
    double x = kStart;
    for (size_t i = 0; i < pieces.size(); ++i) {
      const double width = std::max(0.0, bar.pieces[i] / most * kLongest);
      drawing += Html("rect",
                      {{"class", colour_class(first_colour + i)},
                       {"x", pixels(x)},
                       {"y", pixels(y)},
                       {"width", pixels(width)},
                       {"height", pixels(kRow - 6)}},
                      element("title", pieces[i] + ": " + short_number(bar.pieces[i])));
      x += width;
    }
    drawing += label({kStart - 6, y + 12}, "end", bar.name);
    drawing += label({x + 6, y + 12}, "start", short_number(sum(bar)));
    y += kRow;
  }
  for (size_t i = 0; pieces.size() > 1 && i < pieces.size(); ++i)
    legend += element("span", swatch(first_colour + i) + pieces[i]);
  return figure(title, y, drawing, legend);
}

}  // namespace squall
