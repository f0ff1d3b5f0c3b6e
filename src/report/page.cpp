#include "report/page.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <ranges>
#include <set>

#include "report/advice.h"
#include "report/charts.h"
#include "report/style.h"

namespace squall {
namespace {

using Runs = std::span<const RunRecord>;
using Facts = std::vector<std::pair<std::string, std::string>>;

constexpr size_t kMostMetrics = 12;

Html section(const char* id, const char* title, const Html& content) {
  return content.empty() ? Html() : Html("section", {{"id", id}}, element("h2", title) + content);
}

Html figures(const Html& charts) {
  return charts.empty() ? Html() : element("div", charts, "figures");
}

/// Shows each run in turn, under its name if there are several.
Html for_each_run(Runs runs, const std::function<Html(const RunRecord&)>& show) {
  Html all;
  for (size_t i = 0; i < runs.size(); ++i) {
    const Html own = show(runs[i]);
    if (runs.size() > 1 && !own.empty()) all += element("h3", swatch(i) + runs[i].name);
    all += own;
  }
  return all;
}

/// Makes a table with a row for each fact and a column for each run.
Html table(Runs runs, const std::function<Facts(const RunRecord&)>& facts_of,
           bool marks_differences) {
  std::vector<std::string> order;
  std::map<std::string, std::vector<std::string>> rows;
  Html head = element("td", {}), body;
  for (size_t i = 0; i < runs.size(); ++i) {
    head += element("th", swatch(i) + runs[i].name);
    for (const auto& [name, value] : facts_of(runs[i])) {
      if (rows.try_emplace(name, runs.size()).second) order.push_back(name);
      rows[name][i] = value;
    }
  }
  for (const std::string& name : order) {
    Html cells = element("th", name);
    for (const std::string& value : rows[name]) cells += element("td", value);
    const bool differs = std::set(rows[name].begin(), rows[name].end()).size() > 1;
    body += element("tr", cells, marks_differences && differs ? "differs" : "");
  }
  if (body.empty()) return {};
  return element("div",
                 element("table", element("thead", element("tr", head)) + element("tbody", body)),
                 "scroll");
}

Facts summarise(const RunRecord& run) {
  Facts facts = {{"State", run.best_step ? "finished" : "not finished"}};
  if (run.hosts > 0) {
    facts.emplace_back("Graph", run.graph);
    facts.emplace_back(
        "Hosts × ranks × threads",
        fmt::format("{} × {} × {}, on {}", run.hosts, run.ranks_per_host, run.threads, run.device));
  }
  if (!run.losses.empty()) facts.emplace_back("Steps", std::to_string(run.losses.rbegin()->first));
  std::vector<double> seconds;
  std::ranges::copy(run.step_seconds | std::views::values, std::back_inserter(seconds));
  std::ranges::sort(seconds);
  if (!seconds.empty())
    facts.emplace_back("Median step", short_number(1000 * seconds[seconds.size() / 2]) + " ms");
  if (run.best_step > 0) facts.emplace_back("Best step", std::to_string(run.best_step.value_or(0)));
  for (const auto& [split, scores] : run.best | std::views::reverse) {
    for (const auto& [metric, value] : scores | std::views::take(kMostMetrics))
      facts.emplace_back(split + " " + metric, fmt::format("{:.4f}", value));
  }
  return facts;
}

Html advice_list(const RunRecord& run) {
  Html items;
  for (const std::string& advice : advise(run)) items += element("li", advice);
  return items.empty() ? element("p", "Nothing stands out.") : element("ul", items);
}

Html chart_of(const std::string& title, Runs runs,
              const std::function<Series(const RunRecord&)>& series_of,
              Floor floor = Floor::kZero) {
  std::vector<Line> lines;
  for (const RunRecord& run : runs) lines.push_back({run.name, series_of(run), lines.size()});
  return line_chart(title, lines, floor);
}

Html curves(Runs runs) {
  std::map<std::string, std::vector<Line>> by_metric;
  for (size_t i = 0; i < runs.size(); ++i) {
    for (const auto& [metric, splits] : runs[i].scores) {
      for (const auto& [split, series] : splits | std::views::reverse) {
        const std::string name = runs.size() > 1 ? runs[i].name + ", " + split : split;
        by_metric[metric].push_back({name, series, i, split == "test"});
      }
    }
  }
  Html charts = chart_of("Loss", runs, &RunRecord::losses, Floor::kLowestPoint);
  for (const auto& [metric, lines] : by_metric | std::views::take(kMostMetrics))
    charts += line_chart(lines.size() > 1 ? metric : lines[0].name + " " + metric, lines,
                         Floor::kLowestPoint);
  charts += chart_of("Seconds a step", runs, &RunRecord::step_seconds);
  const std::string more =
      fmt::format("The first {} of {} metrics.", kMostMetrics, by_metric.size());
  return figures(charts) + (by_metric.size() > kMostMetrics ? element("p", more, "note") : Html());
}

Html time_by_rank(const RunRecord& run) {
  const auto chart = [&](const char* title, size_t first, size_t end) {
    std::vector<Bar> bars;
    for (const RankTotals& rank : run.ranks()) {
      Bar bar{fmt::format("rank {}", bars.size())};
      for (size_t i = first; i < end; ++i)
        bar.pieces.push_back(1000 * rank.seconds[i] / std::max(rank.steps, 1.0));
      bars.push_back(std::move(bar));
    }
    const auto* names = RankTotals::kPhases.begin();
    return bar_chart(title, bars, {names + first, names + end}, first);
  };
  return figures(
      chart("The training thread, in ms a step", 0, RankTotals::kSampling) +
      chart("Ahead of it, in ms a step", RankTotals::kSampling, RankTotals::kPhases.size()));
}

Html traffic(Runs runs) {
  const auto by_epoch = [](double RankTotals::* part, double RankTotals::* whole, double scale) {
    return [=](const RunRecord& run) {
      Series series;
      for (const auto& [step, ranks] : run.epochs) {
        const RankTotals total = total_of(ranks);
        if (ranks.size() > 1 && total.*whole > 0) series[step] = scale * total.*part / total.*whole;
      }
      return series;
    };
  };
  return figures(chart_of("MB that a rank sends in a step", runs,
                          by_epoch(&RankTotals::bytes_sent, &RankTotals::steps, 1e-6)) +
                 chart_of("Remote features found in the cache, in %", runs,
                          by_epoch(&RankTotals::cache_hits, &RankTotals::remote_inputs, 100)));
}

Html balance(const RunRecord& run) {
  if (run.parts.empty()) return {};
  if (run.parts.begin()->second.size() == 1) return element("p", "The graph has one partition.");
  Html charts;
  for (const auto& [key, title] :
       {std::pair("nodes", "Nodes"), {"edges", "Edges"}, {"train", "Training items"}}) {
    std::vector<Bar> bars;
    for (const double count : run.parts.at(key))
      bars.push_back({fmt::format("partition {}", bars.size()), {count}});
    charts += bar_chart(title, bars, {title}, 7);
  }
  return element("p", fmt::format("Divided by {}, with {:.1f}% of the edges cut.", run.part_method,
                                  100 * run.edge_cut)) +
         figures(charts);
}

}  // namespace

std::string report_page(Runs runs) {
  const std::string title =
      runs.size() == 1 ? "Squall: " + runs[0].name : fmt::format("Squall: {} runs", runs.size());
  const auto config = [](const RunRecord& run) {
    return Facts(run.config.begin(), run.config.end());
  };
  const Html body = element("h1", title) +
                    section("summary", "Summary", table(runs, summarise, false)) +
                    section("advice", "Advice", for_each_run(runs, advice_list)) +
                    section("curves", "Curves", curves(runs)) +
                    section("time", "Where the time goes", for_each_run(runs, time_by_rank)) +
                    section("traffic", "Traffic", traffic(runs)) +
                    section("partitions", "Partitions", for_each_run(runs, balance)) +
                    section("config", "Config", table(runs, config, true));
  return fmt::format(R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
{}<style>{}</style></head>
{}</html>
)",
                     element("title", title).markup(), kStyleSheet, element("body", body).markup());
}

bool is_report_page(std::string_view text) {
  return text.starts_with("<!doctype html>\n<html lang=\"en\"><head>") &&
         text.find("'unsafe-inline'\">\n<title>Squall: ") != std::string_view::npos;
}

}  // namespace squall
