//go:build invariants

package invariants

// Enabled reports whether costly self-checks are compiled in.
const Enabled = true
