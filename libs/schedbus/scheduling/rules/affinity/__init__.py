"""Required pod affinity and anti-affinity, as kube-scheduler's InterPodAffinity filters them."""
