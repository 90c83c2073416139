#include "fleet/logs/exporters/pods.hpp"

#include <regex>

#include "base/text.hpp"

namespace infill::fleet {
namespace {

// Prometheus labels each series with the pod that it scraped, which is the exporter's. If the
// exporter has named a pod too, that one is renamed to exported_pod. So a plain `pod` may be
// either.
bool is_exporters_pod(const Labels& labels, const std::string& pod) {
  const std::string container = first_of(labels, {"container"});
  return mentions(pod, {"dcgm-exporter"}) || mentions(container, {"dcgm-exporter"}) ||
         (labels.contains("instance") &&
          (container == "exporter" || workload_of(pod) == first_of(labels, {"service"})));
}

std::string in_namespace(const std::string& space, const std::string& name) {
  return name.empty() || space.empty() ? name : space + "/" + name;
}

}  // namespace

std::string first_of(const Labels& labels, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (const auto found = labels.find(name); found != labels.end() && !found->second.empty())
      return found->second;
  }
  return {};
}

std::string workload_of(std::string_view pod, const Labels& labels) {
  // Kubernetes draws random suffixes from these characters, so that they spell no words.
  const std::string random = "[bcdfghjklmnpqrstvwxz2456789]";
  static const std::regex suffixes(
      // A Deployment adds a hash and a suffix, and a CronJob a time and a suffix.
      "-(?:" + random + "{6,10}|(?=[a-z]*[0-9])[a-z0-9]{8,10})-[a-z0-9]{5}$" +
      // A Job or a DaemonSet adds a suffix, and an indexed Job a number before that.
      "|(?:-[0-9]{1,4})?-(?![0-9]{5})" + random + "{5}$" +
      // A StatefulSet adds a number, and a training operator a role before that.
      "|(?:-(?:master|worker|chief|launcher|ps))?-[0-9]{1,4}$");
  // No real pod has a longer name, and std::regex could overflow the stack on a very long text.
  if (pod.size() > 253) return std::string(pod);
  // JupyterHub names each pod after its user, and a name like "jsmth" or "student-1" could pass for
  // a suffix. It calls the container "notebook", but not every log has that label.
  const bool is_notebook = first_of(labels, {"exported_container", "container"}) == "notebook";
  if (pod.starts_with("jupyter-") && (is_notebook || std::ranges::count(pod, '-') == 1))
    return std::string(pod);
  const std::string name = std::regex_replace(std::string(pod), suffixes, "");
  return name.empty() ? std::string(pod) : name;
}

Owner owner_of(const Labels& labels, const std::string& label, bool has_pods) {
  const bool is_renamed = labels.contains("exported_pod");
  std::string pod = first_of(labels, {"exported_pod"});
  if (!is_renamed && has_pods) pod = first_of(labels, {"pod", "pod_name"});
  const bool is_exporter = !has_pods || (!is_renamed && is_exporters_pod(labels, pod));
  if (is_exporter) pod.clear();
  // The plain `job` label is never an owner, since Prometheus always adds that one.
  std::string job = first_of(labels, {"hpc_job", "exported_job"});
  if (job == "0") job.clear();  // Slurm's jobs start at 1, and some sites write 0 for a free GPU.

  const std::string user = first_of(labels, {"user", "exported_user", "hpc_user", "username"});

  Owner owner{.member = job.empty() ? user : job};
  owner.workload = owner.member;
  if (!pod.empty()) {
    owner.space = first_of(labels, {"exported_namespace", "namespace", "pod_namespace"});
    owner.member = in_namespace(owner.space, pod);
    owner.workload = in_namespace(owner.space, workload_of(pod, labels));
    if (!is_renamed && job.empty()) owner.scraped_by = first_of(labels, {"job"});
  }
  owner.is_named_after_pod = true;
  if (label.empty()) {
    owner.name = owner.member;
  } else if (label == "pod") {
    owner.name = pod.empty() ? "" : owner.member;
  } else if (label == "workload") {
    owner.name = owner.workload;
  } else if (label == "namespace" || label == "container") {
    owner.name = is_exporter ? "" : first_of(labels, {"exported_" + label, label, "pod_" + label});
  } else {
    owner.is_named_after_pod = false;
    if (label == "job")
      owner.name = job;
    else if (label == "user")
      owner.name = user;
    else
      owner.name = first_of(labels, {"exported_" + label, label});
  }
  return owner;
}

}  // namespace infill::fleet
