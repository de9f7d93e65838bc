"""Builders of each operator's workloads, and one example of each that uses most of its fields."""

from tests.unit.workloads.samples import annotated, manifest, sized

EXCLUSIVE = "alpha.jobset.sigs.k8s.io/exclusive-topology"
STEP = "trainer.kubeflow.org/trainjob-ancestor-step"


def ray_spec(head=None, group=None, **spec):
    workers = {"groupName": "w", "replicas": 8, "template": sized()} | (group or {})
    return {"headGroupSpec": {"template": head or sized()}, "workerGroupSpecs": [workers], **spec}


def ray(**options):
    return manifest("ray.io/v1", "RayCluster", spec=ray_spec(**options))


def jobs(name="w", pods=2, template=None, **fields):
    job = {"spec": {"parallelism": pods, "template": template or sized()}}
    return {"name": name, "template": job, **fields}


def job_set(*replicated, name="app", annotations=None):
    built = manifest(
        "jobset.x-k8s.io/v1alpha2", "JobSet", name, spec={"replicatedJobs": [*replicated]}
    )
    return annotated(built, annotations=annotations)


def leader_workers(groups, size, topology=None):
    group = {"size": size, "leaderTemplate": sized(), "workerTemplate": sized()}
    spec = {"replicas": groups, "leaderWorkerTemplate": group}
    built = manifest("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", spec=spec)
    return annotated(
        built, annotations={"leaderworkerset.sigs.k8s.io/exclusive-topology": topology}
    )


def volcano(worker_minimum=None, template=None, **spec):
    tasks = [
        {"name": "master", "replicas": 1, "template": template or sized()},
        {"name": "worker", "replicas": 4, "minAvailable": worker_minimum, "template": sized()},
    ]
    return manifest("batch.volcano.sh/v1alpha1", "Job", spec={"tasks": tasks, **spec})


def torch(template=None, workers=4, **spec):
    pod = {"template": template or sized()}
    roles = {"Master": pod, "Worker": {"replicas": workers, **pod}}
    return manifest("kubeflow.org/v1", "PyTorchJob", spec={"pytorchReplicaSpecs": roles, **spec})


def rollout(**reference):
    reference = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "app"} | reference
    return manifest(
        "argoproj.io/v1alpha1", "Rollout", spec={"replicas": 6, "workloadRef": reference}
    )


def deployment(replicas, name="app"):
    return manifest("apps/v1", "Deployment", name, spec={"replicas": replicas, "template": sized()})


def spark(**spec):
    return manifest("sparkoperator.k8s.io/v1beta2", "SparkApplication", "etl", spec=spec)


def step(name, label, **fields):
    main = {"name": "node", "image": "a", "resources": {"requests": {"cpu": "1", "memory": "1Gi"}}}
    built = jobs(name, 1, sized(containers=[main], hostNetwork=True), **fields)
    return built | {"template": annotated(built["template"], labels={STEP: label})}


def runtime(*replicated, **policy):
    spec = {"mlPolicy": policy, "template": {"spec": {"replicatedJobs": [*replicated]}}}
    return manifest("trainer.kubeflow.org/v1alpha1", "ClusterTrainingRuntime", "rt", spec=spec)


def train_job(**spec):
    spec = {"runtimeRef": {"name": "rt"}} | spec
    return manifest("trainer.kubeflow.org/v1alpha1", "TrainJob", spec=spec)


def serving_runtime(name, cpu, kind="ClusterServingRuntime", priority=1, **spec):
    main = {"name": "kserve-container", "resources": {"requests": {"cpu": cpu, "memory": "2Gi"}}}
    formats = [{"name": "sklearn", "autoSelect": True, "priority": priority}]
    spec = {"containers": [main], "supportedModelFormats": formats} | spec
    return manifest("serving.kserve.io/v1alpha1", kind, name, spec=spec)


def inference(mode="Standard", **spec):
    built = manifest("serving.kserve.io/v1beta1", "InferenceService", spec=spec)
    return annotated(built, annotations={"serving.kserve.io/deploymentMode": mode})


AFTER_DATA = [{"name": "data", "status": "Complete"}]
PATCH = {
    "replicatedJobs": [
        {"name": "node", "template": {"spec": {"template": {"spec": {"nodeSelector": {"a": "b"}}}}}}
    ]
}
EXAMPLES = {
    "Deployment": [deployment(2)],
    "RayJob": [
        manifest(
            "ray.io/v1",
            "RayJob",
            spec={
                "rayClusterSpec": ray_spec(
                    enableInTreeAutoscaling=True,
                    autoscalerOptions={"resources": {}},
                    group={"labels": {"a": "b"}, "maxReplicas": 2},
                )
            },
        )
    ],
    "JobSet": [
        job_set(
            jobs("data"), jobs(dependsOn=AFTER_DATA, replicas=2), annotations={EXCLUSIVE: "pool"}
        )
    ],
    "JobSet on labelled nodes": [
        job_set(
            jobs(),
            annotations={EXCLUSIVE: "pool", "alpha.jobset.sigs.k8s.io/node-selector": "true"},
        )
    ],
    "LeaderWorkerSet": [leader_workers(2, 3, "pool")],
    "Volcano": [
        volcano(
            2, minAvailable=3, plugins={"mpi": ["--port=2"]}, volumes=[{"volumeClaimName": "a"}]
        )
    ],
    "PyTorchJob": [
        torch(runPolicy={"schedulingPolicy": {"minAvailable": 2}}, elasticPolicy={"minReplicas": 1})
    ],
    "Rollout": [rollout(), deployment(0)],
    "Spark": [
        spark(
            memoryOverheadFactor="0.2",
            sparkConf={"spark.executor.instances": "2", "spark.driver.cores": "2"},
            volumes=[{"name": "v", "emptyDir": {}}],
            driver={
                "template": sized(),
                "memoryLimit": "4g",
                "coreRequest": "1",
                "ports": [{"containerPort": 1}],
                "volumeMounts": [{"name": "v"}],
            },
            executor={
                "memory": "2g",
                "gpu": {"name": "a/b", "quantity": 1},
                "affinity": {"nodeAffinity": {}},
                "sidecars": [{"name": "s"}],
            },
        )
    ],
    "TrainJob": [
        train_job(
            trainer={"numNodes": 2, "resourcesPerNode": {"limits": {"cpu": 2}}},
            runtimePatches=[{"trainingRuntimeSpec": {"template": {"spec": PATCH}}}],
            podTemplateOverrides=[
                {"targetJobs": [{"name": "node"}], "spec": {"tolerations": [{"key": "k"}]}}
            ],
        ),
        runtime(step("node", "trainer"), torch={}),
    ],
    "InferenceService": [
        inference(
            predictor={"sklearn": {"storageUri": "s3://a", "resources": {}}, "logger": {}},
            transformer=sized()["spec"],
        ),
        serving_runtime("a", "1"),
    ],
}
