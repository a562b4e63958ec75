//! The pure functions, filters and tests that a shared render may use.
//!
//! Each must depend on nothing but its arguments and the context's grains, pillar and settings: not on
//! the host's id, a file, the clock or chance. A file that uses any other is rendered for each host.

use std::collections::HashSet;
use std::sync::LazyLock;

const FUNCTIONS: &str = "config.get config.merge config.option config.manage_mode \
    defaults.deepcopy defaults.merge defaults.update \
    file.basename file.dirname file.join file.normpath \
    grains.equals grains.filter_by grains.get grains.has_value grains.item \
    hashutil.base64_b64decode hashutil.base64_b64encode hashutil.base64_decodestring \
    hashutil.base64_encodestring hashutil.digest hashutil.hmac_compute hashutil.md5_digest \
    hashutil.sha256_digest hashutil.sha512_digest \
    network.calc_net network.convert_cidr network.ip_in_subnet network.is_loopback \
    network.is_private \
    pillar.fetch pillar.filter_by pillar.get pillar.item pillar.keys \
    slsutil.banner slsutil.boolstr slsutil.deserialize slsutil.merge slsutil.merge_all \
    slsutil.serialize slsutil.update";

const FILTERS: &str = "avg compare_lists difference exactly_n_true exactly_one_true flatten \
    intersect is_iter is_list max min sequence sorted_ignorecase substring_in_list \
    symmetric_difference union unique \
    combinations combinations_with_replacement compress permutations product zip zip_longest \
    append_dict_key_value compare_dicts extend_dict_key_value from_entries json_query \
    set_dict_key_value to_entries traverse update_dict_key_value \
    check_whitelist_blacklist contains_whitespace human_to_bytes is_hex path_join quote \
    regex_escape regex_match regex_replace regex_search skip str_to_num to_bool to_bytes \
    to_camelcase to_num to_snake_case \
    filter_by_networks ip_host ipaddr ipv4 ipv6 ipwrap is_ip is_ipv4 is_ipv6 network_hosts \
    network_size \
    base64_decode base64_encode hmac hmac_compute md5 sha1 sha256 sha512 uuid \
    dict_to_sls_yaml_params json load_json load_text load_yaml python tojson xml yaml yaml_dquote \
    yaml_encode yaml_squote";

const TESTS: &str = "list match";

pub(super) fn is_permitted(name: &str) -> bool {
    static NAMES: LazyLock<HashSet<&str>> = LazyLock::new(|| {
        let lists = [FUNCTIONS, FILTERS, TESTS];
        lists.into_iter().flat_map(str::split_whitespace).collect()
    });
    NAMES.contains(name)
}

#[cfg(test)]
mod tests {
    use crate::{filters, pure};

    #[test]
    fn each_name_is_that_of_a_function_or_filter() {
        for name in super::FUNCTIONS.split_whitespace() {
            assert!(pure::find(name).is_some(), "{name}");
        }
        for name in super::FILTERS.split_whitespace() {
            assert!(filters::all().any(|it| it.name == name), "{name}");
        }
    }
}
