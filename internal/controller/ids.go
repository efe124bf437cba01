package controller

import "slices"

// Lists of broker ids are shared between images, so these functions never change their arguments.

func with(ids []int32, id int32) []int32 {
	if slices.Contains(ids, id) {
		return ids
	}
	return append(slices.Clip(ids), id)
}

func without(ids []int32, unwanted ...int32) []int32 {
	return filter(ids, func(id int32) bool { return !slices.Contains(unwanted, id) })
}

func within(ids, allowed []int32) []int32 {
	return filter(ids, func(id int32) bool { return slices.Contains(allowed, id) })
}

func filter(ids []int32, keep func(int32) bool) []int32 {
	drop := func(id int32) bool { return !keep(id) }
	if !slices.ContainsFunc(ids, drop) {
		return ids
	}
	return slices.DeleteFunc(slices.Clone(ids), drop)
}

// sameMembers compares lists without repeats.
func sameMembers(a, b []int32) bool { return len(a) == len(b) && len(within(a, b)) == len(a) }
