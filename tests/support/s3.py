"""Keeps the S3 driver on this machine."""

import os


def ignore_aws_settings(patch):
    """Hides the user's credentials, proxy and settings, and turns the metadata service off."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        patch.delenv(name)
    patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    patch.setenv("AWS_CONFIG_FILE", os.devnull)
    patch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
    patch.setenv("no_proxy", "127.0.0.1,localhost")
