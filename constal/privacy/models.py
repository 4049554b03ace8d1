from django.db import models

from constal.lib import clock
from constal.tenants.models import TenantOwned


class Customer(TenantOwned):
    """Holds the key that wraps a customer's session keys. Its id is a keyed digest of the id they sign in with."""

    id = models.CharField(primary_key=True, max_length=40)
    wrapped_key = models.BinaryField()
    created_at = models.DateTimeField(default=clock.now)
