package batch

// Expand decompresses data that is no batch, but has the codecs of one, up to the Validator's limit. The result is
// valid only during the call of use, whose error is returned. Like Admit, it may wait.
func (v *Validator) Expand(codec Codec, src []byte, use func([]byte) error) error {
	w := v.beginHeavy()
	defer v.endHeavy(w)
	data, err := w.expand(codec, src, v.maxDecompressedBytes)
	if err != nil {
		return err
	}
	return use(data)
}
