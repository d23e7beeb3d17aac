"""The workloads of a cluster, each with its top owner, template and pods."""
