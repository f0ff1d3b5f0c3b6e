#include "serve/http/paths.h"

#include <algorithm>

#include "base/text.h"
#include "report/html.h"
#include "serve/http/schemas.h"

namespace squall {
namespace {

constexpr std::array<ServedPath, 12> kPaths = {{
    {"POST", "/predict", "Predicts the labels of nodes, or of pairs", false, Ask::kPredict,
     "PredictRequest", "Predictions"},
    {"POST", "/embed", "Gives the embeddings of nodes", false, Ask::kEmbed, "EmbedRequest",
     "Embeddings"},
    {"POST", "/score", "Scores pairs as links", false, Ask::kScore, "ScoreRequest", "Scores"},
    {"POST", "/recommend", "Lists the best destinations of each source", false, Ask::kRecommend,
     "RecommendRequest", "Recommendations"},
    {"POST", "/invocations", "Predicts on a graph that is sent whole, in GraphStorm's protocol",
     false, Ask::kInvoke, "Invocation", "InvocationResponse"},
    {"POST", "/reload", "Reads the model and the graph again, and swaps them in"},
    {"GET", "/model",
     "Says what is served: the checkpoint, the graph, the tasks and the columns that new nodes "
     "need"},
    {"GET", "/health", "Gives 200 while the server takes requests", true},
    {"GET", "/ping", "Does the same, for SageMaker", true},
    {"GET", "/metrics", "Gives counts and times, for Prometheus"},
    {"GET", "/openapi.json", "Describes this interface, for programs", true},
    {"GET", "/", "Describes this interface, for people", true},
}};

Json content_of(std::string_view schema) {
  return {{"application/json",
           {{"schema", {{"$ref", fmt::format("#/components/schemas/{}", schema)}}}}}};
}

Json describe_operation(const ServedPath& path, bool needs_token) {
  Json operation = {{"summary", path.summary}}, success = {{"description", "The answer"}};
  if (path.ask) {
    operation["requestBody"] = {{"required", true}, {"content", content_of(path.request)}};
    success["content"] = content_of(path.response);
  }
  operation["responses"] = {
      {"200", success},
      {"default",
       {{"description", "Why there is none"},
        {"content", content_of(path.ask == Ask::kInvoke ? path.response : "Error")}}}};
  if (needs_token && !path.is_public) operation["security"].push_back({{"token", Json::array()}});
  return operation;
}

Html link_to(std::string_view schema) {
  return {"a", {{"href", fmt::format("#{}", schema)}}, schema};
}

Html row_of(const char* tag, std::initializer_list<Html> cells) {
  Html row;
  for (const Html& cell : cells) row += element(tag, cell);
  return element("tr", row);
}

Html describe_type(const Json& schema) {
  if (schema.contains("$ref"))
    return link_to(split(schema.at("$ref").get<std::string>(), "/").back());
  if (schema.contains("items")) return "list of " + describe_type(schema.at("items"));
  if (schema.contains("properties")) {
    Html fields;
    for (const auto& field : schema.at("properties").items())
      fields +=
          Html((fields.empty() ? "" : ", ") + field.key() + ": ") + describe_type(field.value());
    return "{" + fields + "}";
  }
  const Json& names = schema.at(schema.contains("enum") ? "enum" : "type");
  return names.is_array() ? join(names.get<Words>(), " or ") : names.get<std::string>();
}

Html schema_section(const std::string& name, const Json& schema) {
  const auto remark = [](const Json& json) { return Html(json.value("description", "")); };
  const Html heading("h3", {{"id", name}}, name);
  if (!schema.contains("properties"))
    return heading + element("p", describe_type(schema) + ". " + remark(schema));
  const Json& required = schema.at("required");
  Html rows;
  for (const auto& field : schema.at("properties").items()) {
    const bool is_required = std::count(required.begin(), required.end(), field.key()) > 0;
    rows += row_of("td", {element("code", field.key()), describe_type(field.value()),
                          (is_required ? "Required. " : "") + remark(field.value())});
  }
  return heading + element("table", rows);
}

}  // namespace

std::span<const ServedPath> served_paths() { return kPaths; }

const ServedPath* find_served_path(std::string_view path) {
  const auto* found = std::ranges::find(kPaths, path, &ServedPath::path);
  return found == kPaths.end() ? nullptr : found;
}

Json openapi_document(const ServeConfig& limits, bool needs_token) {
  Json document = {{"openapi", "3.1.0"},
                   {"info", {{"title", "Squall"}, {"version", SQUALL_VERSION}}}};
  for (const ServedPath& path : kPaths)
    document["paths"][std::string(path.path)][lower_case(path.method)] =
        describe_operation(path, needs_token);
  document["components"]["schemas"] = body_schemas(limits);
  if (needs_token)
    document["components"]["securitySchemes"]["token"] = {{"type", "http"}, {"scheme", "bearer"}};
  return document;
}

std::string openapi_page(const Json& document) {
  constexpr const char* kStart = R"(<!doctype html>
<html lang="en"><meta charset="utf-8"><title>Squall</title><style>
body { font: 16px/1.5 system-ui, sans-serif; max-width: 64em; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse; width: 100% }
td, th { border-top: 1px solid #ccc; padding: .3em .8em .3em 0; text-align: left }
code { white-space: nowrap }
</style><h1>Squall</h1>
<p>Bodies are JSON. <a href="openapi.json">openapi.json</a> has the same for programs.</p>
)";
  Html rows = row_of("th", {"Path", "What it does", "Body", "Response"}), schemas;
  for (const ServedPath& path : kPaths) {
    rows += row_of("td",
                   {element("code", fmt::format("{} {}", path.method, path.path)), path.summary,
                    path.ask ? link_to(path.request) : "", path.ask ? link_to(path.response) : ""});
  }
  for (const auto& schema : document.at("components").at("schemas").items())
    schemas += schema_section(schema.key(), schema.value());
  return kStart + (element("table", rows) + element("h2", "Schemas") + schemas).markup();
}

}  // namespace squall
