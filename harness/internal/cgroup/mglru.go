package cgroup

import (
	"strconv"
	"strings"
)

// MGLRUFile holds the switches of the multi-gen LRU. A kernel that is built without that has no such file.
const MGLRUFile = "/sys/kernel/mm/lru_gen/enabled"

// MGLRUEnabled reports whether the main switch, which is the lowest bit, is set in the text of MGLRUFile.
func MGLRUEnabled(text string) bool {
	bits, err := strconv.ParseUint(strings.TrimSpace(text), 0, 32)
	return err == nil && bits&1 == 1
}
