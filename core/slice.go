package core

func popLast[T any](stack *[]T) T {
	last := len(*stack) - 1
	top := (*stack)[last]
	clear((*stack)[last:])
	*stack = (*stack)[:last]
	return top
}

// resetSlice empties s for reuse, and zeroes its elements so that they can be garbage collected.
func resetSlice[T any](s []T) []T {
	clear(s)
	return s[:0]
}

// takePrefix removes and returns the first count elements. An emptied queue gives up its memory.
func takePrefix[T any](queue *[]T, count int) []T {
	prefix := (*queue)[:count:count]
	*queue = (*queue)[count:]
	if len(*queue) == 0 {
		*queue = nil
	}
	return prefix
}
