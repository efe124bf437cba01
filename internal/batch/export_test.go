package batch

// OccupyHeavyCalls stands in for as many slow calls as may run at once, and returns a function that ends one.
func (v *Validator) OccupyHeavyCalls() (release func()) {
	var w *workspace
	for range cap(v.heavyCalls) {
		w = v.beginHeavy()
	}
	return func() { v.endHeavy(w) }
}
