"""Django's own tests of a cache backend. test_django.py runs them from its source package."""

import os

from cache.tests import BaseCacheTests, caches_setting_for_tests
from django.test import TestCase, override_settings

BACKEND = {"BACKEND": "tandemcache.django.TandemCache", "LOCATION": os.environ["URL"]}
# As for Django's own Redis backend, culling is left to the server.
CACHES = caches_setting_for_tests(
    base=BACKEND | {"OPTIONS": {"redis_timeout": 60}}, exclude={"cull", "zero_cull"}
)


@override_settings(CACHES=CACHES)
class TandemCacheTests(BaseCacheTests, TestCase):
    pass
