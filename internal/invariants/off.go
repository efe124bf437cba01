//go:build !invariants

// Package invariants switches costly self-checks on under the build tag of the same name.
package invariants

// Enabled reports whether costly self-checks are compiled in.
const Enabled = false
