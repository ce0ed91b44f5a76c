workspace(name = "tensorflow_progress")

load("//:offline.bzl", "native_rules")

# Bazel's own Python rules refer to these two, and would download them.
native_rules(name = "rules_cc")

native_rules(name = "rules_java")
