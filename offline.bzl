"""Stand-ins for rules_cc and rules_java, so that Bazel needs no network."""

_RULES = {
    "cc": ["cc_binary", "cc_import", "cc_library", "cc_test", "cc_toolchain", "cc_toolchain_suite"],
    "java": ["java_binary", "java_import", "java_library", "java_runtime", "java_toolchain"],
}

def _native_rules(repository):
    language = repository.name.removeprefix("rules_")
    forwards = ["def {0}(**options):\n    native.{0}(**options)\n".format(r) for r in _RULES[language]]
    repository.file(language + "/BUILD")
    repository.file(language + "/defs.bzl", "\n".join(forwards))

native_rules = repository_rule(implementation = _native_rules)
