#pragma once

namespace squall {

inline constexpr const char* kStyleSheet = R"(
:root { color-scheme: light dark; --ink: #1c2330; --soft: #5b6676; --rule: #dde2ea; --page: #fff;
  --mark: #fff4d6; }
@media (prefers-color-scheme: dark) {
  :root { --ink: #e6eaf0; --soft: #a3adbb; --rule: #363e4a; --page: #161a21; --mark: #3d3519; }
}
body { font: 15px/1.5 system-ui, sans-serif; color: var(--ink); background: var(--page);
  max-width: 66rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h1 { font-size: 1.6rem; }
h2 { font-size: 1.2rem; margin-top: 2.2rem; border-bottom: 1px solid var(--rule); }
h3 { font-size: 1rem; margin-bottom: 0.3rem; }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { text-align: left; vertical-align: top; padding: 0.25rem 1.2rem 0.25rem 0.4rem;
  min-width: 7rem; border-bottom: 1px solid var(--rule); }
tbody th { font-weight: normal; color: var(--soft); }
.differs { background: var(--mark); }
.figures { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(24rem, 100%), 1fr));
  gap: 0.5rem 2rem; }
figure { margin: 0.4rem 0; }
figcaption { font-weight: 600; font-size: 0.9rem; margin-bottom: 0.3rem; }
svg { width: 100%; display: block; }
svg text { font-size: 12px; fill: var(--soft); }
.grid { stroke: var(--rule); }
polyline { fill: none; stroke: var(--c); stroke-width: 1.7; stroke-linejoin: round; }
.dashed polyline { stroke-dasharray: 5 4; }
circle, rect { fill: var(--c); }
.note, .legend { color: var(--soft); font-size: 0.85rem; margin: 0.2rem 0; }
.legend span { display: inline-block; margin-right: 1rem; }
i { display: inline-block; width: 1.1rem; margin-right: 0.35rem; vertical-align: middle;
  border-top: 4px solid var(--c); }
i.dashed { border-top-style: dotted; }
.c0 { --c: #2479c7; } .c1 { --c: #e08a00; } .c2 { --c: #009e73; } .c3 { --c: #d5502b; }
.c4 { --c: #9a6bd0; } .c5 { --c: #56b4e9; } .c6 { --c: #cc79a7; } .c7 { --c: #8a8f98; }
)";

}  // namespace squall
