"""Claims and disks: kube-scheduler's four volume filters, and the admission of new claims."""
