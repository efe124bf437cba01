package meta

import "encoding/json"

// Between nodes the enums travel as Kafka's numbers. By themselves they would go by names, which not all values have.

// MarshalJSON implements json.Marshaler.
func (a ACL) MarshalJSON() ([]byte, error) { return json.Marshal(a.carried()) }

// UnmarshalJSON implements json.Unmarshaler.
func (a *ACL) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, a.carried()) }

// MarshalJSON implements json.Marshaler.
func (f ACLFilter) MarshalJSON() ([]byte, error) { return json.Marshal(f.carried()) }

// UnmarshalJSON implements json.Unmarshaler.
func (f *ACLFilter) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, f.carried()) }

// carriedACL points at the fields of an ACL or of a filter.
type carriedACL[Text any] struct {
	Resource, Pattern     *int8
	Name, Principal, Host *Text
	Operation, Permission *int8
}

func (a *ACL) carried() *carriedACL[string] {
	return &carriedACL[string]{
		(*int8)(&a.Resource), (*int8)(&a.Pattern), &a.Name, &a.Principal, &a.Host,
		(*int8)(&a.Operation), (*int8)(&a.Permission),
	}
}

func (f *ACLFilter) carried() *carriedACL[*string] {
	return &carriedACL[*string]{
		(*int8)(&f.Resource), (*int8)(&f.Pattern), &f.Name, &f.Principal, &f.Host,
		(*int8)(&f.Operation), (*int8)(&f.Permission),
	}
}
