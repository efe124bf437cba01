package config

import "strconv"

const (
	memoryBudgetKey                      = "klamm.memory.budget.bytes"
	leastMemoryBudget, usualMemoryBudget = 1 << 16, 256 << 20
)

// fitBudget lowers the default budget to a third of the memory limit: replies may overdraw it once over, and the
// rest of the node needs room too.
func (in Input) fitBudget(given map[string]string) {
	if budget := in.MemoryLimit / 3; in.MemoryLimit > 0 && budget < usualMemoryBudget {
		given[memoryBudgetKey] = strconv.FormatInt(max(leastMemoryBudget, budget), 10)
	}
}
