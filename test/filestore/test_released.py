"""A store that the first release wrote."""

import pytest

from support import paths, process


@pytest.mark.skipif(not paths.RELEASED.exists(), reason="needs the released samples")
def test_a_released_store_opens_whole(server, tmp_path):
    process.run(["tar", "-xf", paths.RELEASED / "store.tar.gz", "--no-same-owner"], cwd=tmp_path)
    server.data, server.key = tmp_path / "store", tmp_path / "store.key"
    owner = server.start().stranger().sign_in("released store")
    files = {
        file["name"]: owner.request("GET", f"/files/{file['id']}").expect(200).body
        for file in owner.get_json("/")
    }
    assert files == {"résumé 文件.bin": bytes(i % 251 for i in range(5000)), "empty": b""}
