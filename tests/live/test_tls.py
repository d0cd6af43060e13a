import datetime
import ipaddress

import pytest
from rig import Cluster, rayfit


def issue(folder, name, issuer=None, alternative_name=None):
    """Writes a key and a certificate. Without an issuer it is its own authority."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import rsa

    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    signer, signer_name = issuer or (key, subject)
    now, day = datetime.datetime.now(datetime.timezone.utc), datetime.timedelta(days=1)
    loopback = (
        x509.DNSName("127.0.0.1") if alternative_name == "dns" else x509.IPAddress(ipaddress.ip_address("127.0.0.1"))
    )
    certificate = (
        x509.CertificateBuilder(
            signer_name, subject, key.public_key(), x509.random_serial_number(), now - day, now + day
        )
        .add_extension(x509.BasicConstraints(ca=issuer is None, path_length=None), critical=True)
        .add_extension(x509.SubjectAlternativeName([loopback, x509.DNSName("localhost")]), critical=False)
        .sign(signer, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    (folder / f"{name}.crt").write_bytes(certificate.public_bytes(pem))
    plain = serialization.NoEncryption()
    (folder / f"{name}.key").write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain))
    return key, subject


@pytest.mark.parametrize("server", ["signed", "address-as-dns-name", "authority"])
def test_mutual_tls(tmp_path, server):
    def variables(own, authority="authority"):
        return {
            "RAY_USE_TLS": "1",
            "RAY_TLS_SERVER_CERT": str(tmp_path / f"{own}.crt"),
            "RAY_TLS_SERVER_KEY": str(tmp_path / f"{own}.key"),
            "RAY_TLS_CA_CERT": str(tmp_path / f"{authority}.crt"),
        }

    authority = issue(tmp_path, "authority")
    issue(tmp_path, "signed", authority)
    issue(tmp_path, "address-as-dns-name", authority, "dns")
    issue(tmp_path, "stranger")
    with Cluster({"CPU": 1}, env=variables(server)) as cluster:

        def why(env):
            return rayfit("why", "--address", cluster.address, env=env)

        assert why(variables("signed")).stdout == "Nothing is waiting on 1 node (1 CPU).\n"
        for env, status, message in [
            ({}, 3, "RAY_USE_TLS"),
            (variables("signed", authority="stranger"), 3, "certificate"),
            (variables("stranger"), 3, "TLS"),
            (variables("missing"), 2, "RAY_TLS_SERVER_CERT"),
        ]:
            result = why(env)
            assert (result.returncode, result.stderr.count("\n")) == (status, 1)
            assert message in result.stderr
