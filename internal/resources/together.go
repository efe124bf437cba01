package resources

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// choose keeps the resources of one cluster, since the same name in two would otherwise be applied to one.
func (s *Set) choose(cluster string) {
	var first *Resource
	other := func(r *Resource) bool {
		switch {
		case cluster != "":
			return r.Cluster != cluster
		case r.Cluster == "":
		case first == nil:
			first = r
		case r.Cluster != first.Cluster:
			s.problems = append(s.problems, r.Refuse("metadata.labels."+ClusterLabel, "it is %q here and %q at %s; choose one with --cluster",
				shortened(r.Cluster), shortened(first.Cluster), first.place()))
		}
		return false
	}
	s.Topics = slices.DeleteFunc(s.Topics, func(t *Topic) bool { return other(&t.Resource) })
	s.Users = slices.DeleteFunc(s.Users, func(u *User) bool { return other(&u.Resource) })
	if len(s.Topics)+len(s.Users) == 0 {
		err := fmt.Errorf("the files have no %s or %s", TopicKind, UserKind)
		if cluster != "" {
			err = fmt.Errorf("%w with the label %s=%s", err, ClusterLabel, cluster)
		}
		s.problems = append(s.problems, err)
	}
}

func (s *Set) checkTogether() {
	topics, users := map[string]*Topic{}, map[string]*User{}
	for _, t := range s.Topics {
		name := strings.ReplaceAll(t.Name, ".", "_") // to a broker these are the same
		switch first := topics[name]; {
		case t.Hold != "":
		case first == nil:
			topics[name] = t
		case first.Name == t.Name:
			s.problems = append(s.problems, t.Refuse(t.nameField, "the topic %q is also named at %s", t.Name, first.place()))
		default:
			s.problems = append(s.problems, t.Refuse(t.nameField, "it collides with %q at %s, since '.' and '_' count as one", first.Name, first.place()))
		}
	}
	for _, u := range s.Users {
		if u.Hold != "" {
			continue
		}
		if first := users[u.Name]; first != nil {
			s.problems = append(s.problems, u.Refuse("metadata.name", "the user %q is also named at %s", u.Name, first.place()))
		}
		users[u.Name] = cmp.Or(users[u.Name], u)
		if _, err := s.Password(u); err != nil {
			s.problems = append(s.problems, err)
		}
	}
}

// Password returns the password that the set's Secrets hold for a user. It is empty if the set lacks that Secret.
func (s *Set) Password(u *User) (string, error) {
	found := slices.DeleteFunc(slices.Clone(s.secrets[u.PasswordFrom.Name]), func(each secret) bool {
		return each.namespace != u.namespace && each.namespace != "" && u.namespace != ""
	})
	switch len(found) {
	case 0:
		return "", nil
	case 1:
		return u.PasswordIn(found[0].values)
	}
	return "", u.Refuse(PasswordField+".name", "that Secret is both at %s and at %s", found[0].place(), found[1].place())
}
