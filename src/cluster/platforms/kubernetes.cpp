// The Job controller replaces only the pod that has failed, so the others stay and meet the new
// one. Pod 0 is the launcher, and its exit status alone says how the job has ended. The other pods
// do not exit by themselves when the work is done, because Kubernetes never runs a finished index
// again, and a pod 0 that was lost just then would wait for them in vain.
#include "cluster/platforms/kubernetes.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "cluster/hosts/containers.h"
#include "cluster/hosts/secret.h"
#include "cluster/platforms/container_job.h"
#include "cluster/platforms/manifest_text.h"
#include "formats/files/encoding.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

constexpr const char* kContainer = "squall";
constexpr const char* kConfigFolder = "/etc/squall";
constexpr const char* kConfigFile = "config.yaml";
constexpr const char* kGpu = "nvidia.com/gpu";
constexpr const char* kNamespaceVariable = "SQUALL_NAMESPACE";
/// A pod may have to wait for a new node, and then for its image.
constexpr const char* kSecondsToStart = "900";
constexpr const char* kSecondsToSave = "60";
/// What a launcher needs after the time to save.
constexpr int64_t kSecondsToEnd = 10;
/// kubectl apply copies an object into an annotation, which holds 256 KiB.
constexpr size_t kLargestConfig = size_t{128} << 10;
/// A pod's name has 63 characters, with its index and a suffix.
constexpr size_t kLongestName = 52;

struct Claim {
  std::string name;
  Mount mount;
};

/// What the pods run.
struct Work {
  Words arguments;
  /// The text of the file that --cf names.
  std::optional<std::string> config;
  double seconds_to_save = 0;
};

/// Rejects what is no name in DNS. Only a name with `dots` may have several labels.
void check_name(const std::string& name, std::string_view what, bool dots = true) {
  const auto is_label = [](const std::string& label) {
    return !label.empty() && label.front() != '-' && label.back() != '-' &&
           label.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string::npos;
  };
  const Words labels = dots ? split(name, ".") : Words{name};
  if (std::ranges::all_of(labels, is_label) && name.size() <= (dots ? 253 : 63)) return;
  reject("{} {} is no name in Kubernetes. Use small letters, digits and inner hyphens.", what,
         quote(name));
}

void check_names(const KubernetesConfig& config) {
  check_name(config.name, "--name", /*dots=*/false);
  if (config.name.front() < 'a' || config.name.size() > kLongestName) {
    reject("--name {} must start with a letter, and have at most {} characters", quote(config.name),
           kLongestName);
  }
  if (config.image.empty()) reject("--image is empty. Name an image that has Squall.");
  if (!config.name_space.empty()) check_name(config.name_space, "--namespace", /*dots=*/false);
  if (!config.service_account.empty()) check_name(config.service_account, "--service-account");
  if (!config.pull_secret.empty()) check_name(config.pull_secret, "--pull-secret");
  for (const std::string& secret : config.env_secrets) check_name(secret, "--env-secrets");
}

std::vector<Claim> parse_claims(const Words& words) {
  std::vector<Claim> claims;
  for (const std::string& word : words) {
    const Words parts = split(word, ":");
    const bool is_read_only = parts.size() == 3 && parts[2] == "ro";
    if ((parts.size() != 2 && !is_read_only) || !parts[1].starts_with('/'))
      reject("--claims {} is not CLAIM:/FOLDER or CLAIM:/FOLDER:ro", quote(word));
    check_name(parts[0], "--claims");
    const fs::path folder = (fs::path(parts[1]) / "").lexically_normal().parent_path();
    if (lies_in(kConfigFolder, folder) || lies_in(folder, kConfigFolder))
      reject("--claims {} is in the way of {}. Name another folder.", quote(word), kConfigFolder);
    if (std::ranges::any_of(claims, [&](const Claim& one) { return one.mount.folder == folder; }))
      reject("--claims names the folder {} twice", quote(folder.string()));
    claims.push_back({parts[0], {folder, !is_read_only}});
  }
  return claims;
}

Json parse_pairs(const Words& words, std::string_view flag) {
  Json pairs = Json::object();
  for (const std::string& word : words) {
    const size_t equals = word.find('=');
    if (equals == 0 || equals == std::string::npos)
      reject("{} {} is not of the form NAME=VALUE", flag, quote(word));
    pairs[word.substr(0, equals)] = word.substr(equals + 1);
  }
  return pairs;
}

std::string read_config(const fs::path& file) {
  // It has been read once already, which would have emptied a pipe.
  if (!fs::is_regular_file(file)) reject("--cf {} must be a plain file", quote(file.string()));
  std::string text = read_text_file(file, "--cf");
  if (text.size() <= kLargestConfig) return text;
  reject("--cf {} has over {}, which is too much for kubectl apply", quote(file.string()),
         format_bytes(kLargestConfig));
}

void check_memory_limit(const KubernetesConfig& config, const ContainerJob& job) {
  const auto limit = parse_bytes(plain_number(job.value("memory_limit")));
  if (!limit || !config.memory || *limit <= *config.memory) return;
  reject("memory_limit is {}, and Kubernetes kills a pod that takes more than its --memory, {}",
         format_bytes(*limit), format_bytes(*config.memory));
}

Work plan_work(const KubernetesConfig& config, std::span<const Claim> claims,
               const Words& command) {
  const Words commands = {"train", "infer", "embed", "recommend", "launch"};
  if (command.empty() || std::ranges::count(commands, command.front()) == 0)
    reject("give train, infer, embed, recommend or launch after --, as in: -- train --cf job.yaml");
  const bool launches = command.front() == "launch";
  const auto program = launches ? std::ranges::find(command, "--") : command.end();
  if (launches && command.end() - program < 2)
    reject("give launch its command after a second --, as in: -- launch -- python train.py");
  ContainerJob job(command.front(), {command.begin() + 1, program});
  const std::string remedy = "Name a folder in one of the --claims, or an s3:// or gs:// URI.";
  if (!launches && job.value("part_config").empty())
    reject("part_config is required to find the graph. Give it in the config or as a flag.");
  if (!launches && !job.trains() && job.value("restore_model_path").empty())
    reject("restore_model_path is required for inference. Give it in the config or as a flag.");
  check_memory_limit(config, job);
  if (job.trains() && job.value("save_model_path").empty() && job.value("save_embed_path").empty())
    reject("save_model_path is required, so that a replaced pod can resume. {}", remedy);
  std::vector<Mount> mounts;
  for (const Claim& claim : claims) mounts.push_back(claim.mount);
  job.check_outputs(mounts, remedy);

  Work work{{job.command()}};
  if (!job.value("cf").empty()) {
    work.config = read_config(job.value("cf"));
    job.set("cf", fs::path(kConfigFolder) / kConfigFile);
  }
  if (config.gpus > 1) job.settle("num_trainers", std::to_string(config.gpus));
  job.settle("start_timeout", kSecondsToStart);
  job.settle("stop_timeout", kSecondsToSave);
  work.seconds_to_save = parse_real(plain_number(job.value("stop_timeout"))).value_or(0);
  work.arguments.insert(work.arguments.end(), job.flags().begin(), job.flags().end());
  work.arguments.insert(work.arguments.end(), program, command.end());
  return work;
}

/// Kubernetes replaces $(NAME) in arguments and variables, and reads $$ as $.
std::string unexpanded(const std::string& text) { return replace_all(text, "$", "$$"); }

Json named(const std::string& name) { return {{"name", name}}; }

class Objects {
 public:
  Objects(const KubernetesConfig& config, const Words& command)
      : config_(config),
        claims_(parse_claims(config.claims)),
        work_(plan_work(config, claims_, command)) {}

  /// The Job comes last, so that its pods find the rest.
  std::vector<Json> all() const {
    std::vector<Json> objects = {secret(), service()};
    if (work_.config) objects.push_back(config_map(*work_.config));
    objects.push_back(job());
    return objects;
  }

 private:
  Json labels() const {
    return {{"app.kubernetes.io/name", "squall"}, {"app.kubernetes.io/instance", config_.name}};
  }

  Json object(const char* version, const char* kind, const std::string& name) const {
    Json metadata = named(name);
    if (!config_.name_space.empty()) metadata["namespace"] = config_.name_space;
    metadata["labels"] = labels();
    return {{"apiVersion", version}, {"kind", kind}, {"metadata", metadata}};
  }

  Json secret() const {
    Json secret = object("v1", "Secret", unique_name_);
    secret["immutable"] = true;
    secret["stringData"]["secret"] = draw_secret();
    return secret;
  }

  Json config_map(const std::string& text) const {
    Json map = object("v1", "ConfigMap", unique_name_);
    map["immutable"] = true;
    map["data"][kConfigFile] = text;
    return map;
  }

  Json service() const {
    Json service = object("v1", "Service", config_.name);
    service["spec"] = {{"clusterIP", "None"},
                       {"ipFamilies", {"IPv4"}},
                       {"publishNotReadyAddresses", true},
                       {"selector", {{"batch.kubernetes.io/job-name", config_.name}}}};
    return service;
  }

  Json variables() const {
    Json all = Json::array();
    const auto add = [&](const std::string& name, const char* key, const Json& value) {
      all.push_back({{"name", name}, {key, value}});
    };
    const auto add_field = [&](const char* name, const char* field) {
      add(name, "valueFrom", {{"fieldRef", {{"fieldPath", field}}}});
    };
    add(kPodsVariable, "value", std::to_string(config_.pods));
    add_field(kNamespaceVariable, "metadata.namespace");
    // The pod's resolver adds the cluster's domain.
    add(kFirstPodVariable, "value",
        fmt::format("{0}-0.{0}.$({1}).svc", config_.name, kNamespaceVariable));
    add_field(kPodAddressesVariable, "status.podIPs");
    add_field(kJobIdVariable, "metadata.labels['batch.kubernetes.io/controller-uid']");
    add(kSecretVariable, "valueFrom",
        {{"secretKeyRef", {{"name", unique_name_}, {"key", "secret"}}}});
    const Json own = parse_pairs(config_.env, "--env");
    for (const auto& [name, value] : own.items()) {
      const auto is_it = [&](const Json& one) { return one.at("name") == name; };
      if (name == "JOB_COMPLETION_INDEX" || std::ranges::any_of(all, is_it))
        reject("--env: the Job sets {} itself. Leave it out.", name);
      add(name, "value", unexpanded(value));
    }
    return all;
  }

  Json container() const {
    Json container = {{"name", kContainer}, {"image", config_.image}, {"command", {"squall"}}};
    for (const std::string& word : work_.arguments) container["args"].push_back(unexpanded(word));
    container["env"] = variables();
    for (const std::string& secret : config_.env_secrets)
      container["envFrom"].push_back({{"secretRef", named(secret)}});
    // A rank takes its threads and its memory from the limits. They are the requests too.
    Json limits;
    if (config_.cpus) limits["cpu"] = fmt::format("{}m", std::llround(*config_.cpus * 1000));
    if (config_.memory) limits["memory"] = fmt::format("{}Mi", *config_.memory >> 20);
    if (config_.gpus > 0) limits[kGpu] = config_.gpus;
    if (!limits.is_null()) container["resources"] = {{"requests", limits}, {"limits", limits}};
    container["terminationMessagePolicy"] = "FallbackToLogsOnError";
    return container;
  }

  void add_volumes(Json& pod) const {
    const auto add = [&](const std::string& name, const Mount& mount, const char* kind,
                         const Json& source) {
      const Json volume = {{"name", name}, {kind, source}};
      Json& volumes = pod["volumes"];
      if (std::ranges::count(volumes, volume) == 0) volumes.push_back(volume);
      pod["containers"][0]["volumeMounts"].push_back(
          {{"name", name}, {"mountPath", mount.folder.string()}, {"readOnly", !mount.keeps}});
    };
    if (work_.config) add("config", {kConfigFolder, false}, "configMap", named(unique_name_));
    // NCCL needs more than the 64 MiB that a container has there.
    if (config_.gpus > 0) add("shm", {"/dev/shm"}, "emptyDir", {{"medium", "Memory"}});
    // A claim with several folders must still be one volume.
    for (const Claim& claim : claims_) {
      add(fmt::format("claim-{}", find_named(claims_, claim.name).value_or(0)), claim.mount,
          "persistentVolumeClaim", {{"claimName", claim.name}});
    }
  }

  Json pod() const {
    Json pod = {{"restartPolicy", "Never"},
                {"subdomain", config_.name},
                {"enableServiceLinks", false},
                {"terminationGracePeriodSeconds",
                 static_cast<int64_t>(std::ceil(work_.seconds_to_save)) + kSecondsToEnd}};
    if (config_.service_account.empty()) {
      pod["automountServiceAccountToken"] = false;
    } else {
      pod["serviceAccountName"] = config_.service_account;
    }
    if (!config_.pull_secret.empty()) pod["imagePullSecrets"].push_back(named(config_.pull_secret));
    if (!config_.node_selector.empty())
      pod["nodeSelector"] = parse_pairs(config_.node_selector, "--node-selector");
    if (config_.gpus > 0)
      pod["tolerations"].push_back(
          {{"key", kGpu}, {"operator", "Exists"}, {"effect", "NoSchedule"}});
    pod["containers"].push_back(container());
    add_volumes(pod);
    return pod;
  }

  Json job() const {
    Json job = object("batch/v1", "Job", config_.name);
    Json& spec = job["spec"];
    spec = {{"completionMode", "Indexed"},
            {"completions", config_.pods},
            {"parallelism", config_.pods},
            {"backoffLimit", config_.backoff_limit},
            // A new pod must not start while the old one is saving.
            {"podReplacementPolicy", "Failed"}};
    if (config_.time_limit) spec["activeDeadlineSeconds"] = *config_.time_limit;
    Json& rules = spec["podFailurePolicy"]["rules"];
    rules.push_back({{"action", "Ignore"},
                     {"onPodConditions", {{{"type", "DisruptionTarget"}, {"status", "True"}}}}});
    rules.push_back(
        {{"action", "FailJob"},
         {"onExitCodes", {{"containerName", kContainer}, {"operator", "In"}, {"values", {2}}}}});
    spec["successPolicy"]["rules"].push_back({{"succeededIndexes", "0"}});
    spec["template"] = {{"metadata", {{"labels", labels()}}}, {"spec", pod()}};
    return job;
  }

  const KubernetesConfig& config_;
  std::vector<Claim> claims_;
  Work work_;
  /// Of the Secret and the ConfigMap, so that another manifest cannot change a running Job's.
  std::string unique_name_ = fmt::format("{}-{}", config_.name, draw_secret().substr(0, 8));
};

}  // namespace

void declare_kubernetes_options(Options& options, KubernetesConfig& config) {
  options.add("name", config.name, "The name of the Job and of its Service.").required();
  options.add("image", config.image, "An image with `squall` on its PATH.").required();
  options.add("pods", config.pods, {.least = 1, .most = 1024}, "Pods, each of which is a host.");
  options.add("namespace", config.name_space, "The namespace of all objects.")
      .by_default("kubectl's own");
  options.add("cpus", config.cpus, {.least = 0.1, .most = 1e4}, "Cores of each pod.");
  options.add_bytes("memory", config.memory, 1, "Memory of each pod, such as 64G.");
  options.add("gpus", config.gpus, {.least = 0, .most = 1024},
              "NVIDIA GPUs of each pod. Each gets a rank, unless the job has `num_trainers`.");
  options.add("claims", config.claims,
              "PersistentVolumeClaims to mount, as `CLAIM:/FOLDER` or `CLAIM:/FOLDER:ro`.");
  options.add("env", config.env, "`NAME=VALUE` pairs for each pod's environment.");
  options.add("env_secrets", config.env_secrets, "Secrets whose keys become variables.");
  options.add("node_selector", config.node_selector, "`LABEL=VALUE` pairs that a node must have.");
  options.add("service_account", config.service_account, "The pods' service account.");
  options.add("pull_secret", config.pull_secret, "The Secret with which to pull the image.");
  options.add("backoff_limit", config.backoff_limit, {.least = 0, .most = 1e6},
              "Failed pods to replace. Those that Kubernetes evicts or preempts do not count.");
  options.add("time_limit", config.time_limit, {.least = 1, .most = 1e9},
              "Seconds after which Kubernetes ends the Job.");
}

std::string kubernetes_manifest(const KubernetesConfig& config, const Words& command) {
  check_names(config);
  return to_yaml_documents(Objects(config, command).all());
}

}  // namespace squall
