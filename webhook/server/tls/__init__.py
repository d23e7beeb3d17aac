"""The certificate that the webhook serves, which can change without a restart (`context.py`).

It comes from a mounted directory, or podwright manages it in a Secret (`secret.py`). It then makes a CA and a serving
pair (`issue.py`), and publishes the CA as the `caBundle` of its webhook configuration.

A renewal takes several updates of the Secret, so that the API server trusts whichever pair a replica serves meanwhile.
`rotation.py` chooses the next update from the Secret and the time alone, so any replica can make it.
"""
