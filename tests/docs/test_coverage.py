"""Every block names its language, and a test takes every block of that language."""

from samples import SAMPLES

TESTED_HERE = {
    *("c", "cpp"),  # test_compiled.py
    *("python", "js"),  # test_scripts.py
    *("sh", "console", "inline"),  # test_shell.py
    *("yaml", "sql", "json", "properties"),  # test_data.py
}
# Other suites read these from their pages, by name or by position.
TESTED_ELSEWHERE = {
    # tests/contract
    ("redis", "wire_a_key"),
    ("redis", "wire_a_key_in_a_namespace"),
    ("redis", "wire_a_tag"),
    ("redis", "wire_a_namespace"),
    ("redis", "wire_everything_on_one_primary"),
    ("redis", "wire_a_new_row_where_readers_use_a_filter"),
    ("redis", "wire_a_version"),
    # tests/deploy/acl.c, and tests/cli/operate_test.sh
    ("redis", "deployment_users_and_the_smallest_acl"),
    ("redis", "deployment_rights_for_the_operator_s_commands"),
    # tests/feeds/gateway_servers.py
    ("vcl", "cdn_varnish"),
    ("vcl", "cdn_varnish_2"),
}


def test_every_block_names_its_language():
    unnamed = [str(sample) for sample in SAMPLES if not sample.language]
    assert not unnamed, "fence these and name a language: `text` for output and diagrams"


def test_every_sample_has_a_test():
    others = [sample for sample in SAMPLES if sample.language not in {*TESTED_HERE, "text", ""}]
    assert {(sample.language, sample.name) for sample in others} == TESTED_ELSEWHERE
