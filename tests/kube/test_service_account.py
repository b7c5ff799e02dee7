"""In a pod, a service logs in with the files of its service account."""

import trustme

from boundedrun.kube import credentials


def test_the_pods_authority_is_trusted_and_a_rotated_token_is_read_again(tmp_path, monkeypatch):
    monkeypatch.delenv("KUBECONFIG", raising=False)
    monkeypatch.setattr(credentials, "SERVICE_ACCOUNT", tmp_path)
    trustme.CA().cert_pem.write_to_path(tmp_path / "ca.crt")
    (tmp_path / "token").write_text("first\n")

    _, tls, read_headers = credentials.load(None)

    assert len(tls.get_ca_certs()) == 1 and tls.check_hostname
    assert read_headers() == {"Authorization": "Bearer first"}
    (tmp_path / "token").write_text("second")
    assert read_headers() == {"Authorization": "Bearer second"}
