"""People switch contexts all day, while `up` runs in another terminal."""

import yaml

from schedbus.kube import Api
from schedbus_sandbox.ports import LOOPBACK, Port


async def test_renewed_credentials_are_those_of_the_first_context(proxy, tmp_path):
    proxy.tokens = {"old"}
    file = proxy.write_kubeconfig(tmp_path / "kubeconfig", {"token": "old"})
    async with Api(str(file)) as api:
        uid, closed = await api.cluster_uid(), Port()

        proxy.tokens = {"new"}
        config = yaml.safe_load(proxy.write_kubeconfig(file, {"token": "new"}).read_text())
        other = {"server": f"https://{LOOPBACK}:{closed.number}"}
        config["clusters"].append({"name": "other", "cluster": other})
        config["contexts"].append(
            {"name": "other", "context": {"cluster": "other", "user": "sandbox"}}
        )
        file.write_text(yaml.safe_dump(config | {"current-context": "other"}))

        assert await api.cluster_uid() == uid
