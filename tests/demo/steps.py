"""What the demo must have said."""

import re


def check_steps(text):
    steps = [" ".join(each.split()) for each in re.split(r"\n\d+\. ", text)[1:]]
    events, totals, group, refusal, zones, cleanup, job, gang, drain, claims, estimate = steps

    assert re.search(r"pod\.added\._\.default\.training-0 Pending", events)
    assert re.search(r"pod\.updated\.gpu-\d\.default\.training-0 Running", events)
    assert "numa-1 6/16 16Gi/64Gi 1/110" in totals
    assert "minMember 3; minResources cpu 24, memory 72Gi, nvidia.com/gpu 6" in group
    delays = [int(each) for each in re.findall(r"403 Forbidden (\d+) ms", refusal)]
    assert delays[:6] == [5, 10, 20, 40, 80, 160]
    assert f"attempt {len(delays) + 1} created the PodGroup" in refusal
    assert len(re.findall(r"numa-\d node-\d 8 32Gi [1-9]\d* [\d.]+Gi", zones)) == 4
    assert "delete SyncContext nrt/numa-2" in cleanup
    assert len(set(re.findall(r"UID ([0-9a-f-]{36})", cleanup))) == 2
    assert re.findall(r"(cpu-\d) prefetch-\w+ Succeeded", job) == ["cpu-1", "cpu-2", "cpu-3"]
    assert "Needs 2 pods of 3 GPUs, 6 in all. Only 1 GPU is free" in gang
    assert re.search(r"Draining 1 node: \d of \d pods? would be stranded.* training-\d", drain)
    assert re.search(
        r"With four more nodes like it: .*none be stranded.* 2 waiting pods would run", drain
    )
    assert re.search(r"2 more pods fit.* numa-1 2 gpu.example.com devices .* placed 2", claims)
    assert "8 more pods fit" in estimate
    assert re.search(r"cpu-1 1 memory .* numa-1 2 cpu .* 2 .*taint", estimate)
    assert "kube-scheduler placed 8" in estimate
