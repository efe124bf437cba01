package mirror

import (
	"cmp"
	"context"
	"net"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/wire"
)

const (
	defaultRefresh, minRefresh, maxRefresh = 10 * time.Second, 100 * time.Millisecond, 24 * time.Hour
	defaultTimeout, maxTimeout             = 15 * time.Second, 10 * time.Minute
	maxBootstrap                           = 100
)

var validName = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9._-]{0,63}$`)

// orderSteward needs meta.LevelQueues.
const orderSteward peer.BrokerMethod[order, []Status] = "OrderMirror"

// order is a command whose login has been encrypted, by the broker that the client gave it to.
type order struct {
	Command
	StoredLogin string `json:"storedLogin,omitempty"`
}

func invalid(format string, args ...any) error {
	return wire.Errorf(kerr.InvalidRequest, format, args...)
}

// steward is the first broker that is up, or nil.
func steward(image *meta.Image) *meta.Broker {
	brokers := image.Brokers()
	if i := slices.IndexFunc(brokers, (*meta.Broker).Active); i >= 0 {
		return brokers[i]
	}
	return nil
}

// Do has the steward carry out a command, which the caller has authorized.
func (s *Service) Do(ctx context.Context, command Command) (mirrors []Status, err error) {
	image := s.View.Image()
	if err := image.RequireLevel(meta.LevelQueues, "mirrors"); err != nil {
		return nil, err
	}
	if !validName.MatchString(command.Name) && (command.Verb != Describe || command.Name != "") {
		return nil, invalid("A mirror's name is up to 64 letters, digits, '.', '_' and '-', and begins with a letter or digit.")
	}
	o := order{Command: command}
	if source := command.Source; source != nil {
		if o.StoredLogin, err = source.Login.store(command.Name, s.View.Settings()); err != nil {
			return nil, invalid("Cannot start: %v, the same on every broker.", err)
		}
		o.Source = &Source{Bootstrap: source.Bootstrap}
	}
	timeout := time.Duration(min(command.TimeoutMillis, maxTimeout.Milliseconds())) * time.Millisecond
	if timeout <= 0 {
		timeout = defaultTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return orderSteward.Call(ctx, s.Brokers, steward(image), o)
}

func (s *Service) obey(ctx context.Context, o order) (_ []Status, err error) {
	if o.Verb == Describe && o.Name == "" {
		return s.describeAll(ctx), nil
	}
	var status Status
	switch one := s.session(o.Name); {
	case o.Verb == Start:
		status, err = s.start(ctx, one, o)
	case one == nil:
		err = wire.Errorf(kerr.ResourceNotFound, `There is no mirror %q; see "klamm mirror status".`, o.Name)
	case o.Verb == Describe:
		status = one.describe(ctx)
	case o.Verb == Stop:
		stopped := *one.mirror
		stopped.Stopped = true
		_, err = s.alter(ctx, peer.MirrorChange{Name: o.Name, Define: &stopped})
		status = statusOf(&stopped)
	case o.Verb == Promote:
		status, err = one.promote(ctx, o.Topics, o.Force)
	case o.Verb == Delete:
		_, err = s.alter(ctx, peer.MirrorChange{Name: o.Name, Remove: true})
		status = statusOf(one.mirror)
		status.State = Ended
	default:
		err = invalid("This release cannot %.40q a mirror.", o.Verb)
	}
	return []Status{status}, err
}

func (s *Service) start(ctx context.Context, old *session, o order) (Status, error) {
	mirror := meta.Mirror{Name: o.Name, Include: ".*", Refresh: defaultRefresh}
	if old != nil {
		mirror = *old.mirror
	}
	if err := o.define(&mirror); err != nil {
		return Status{}, err
	}
	if err := s.try(ctx, &mirror); err != nil {
		return Status{}, err
	}
	if _, err := s.alter(ctx, peer.MirrorChange{Name: o.Name, Define: &mirror}); err != nil {
		return Status{}, err
	}
	begun := s.session(o.Name)
	if begun == nil {
		return statusOf(&mirror), nil
	}
	begun.refresh(ctx)
	return begun.describe(ctx), nil
}

func (o *order) define(mirror *meta.Mirror) error {
	if mirror.Stopped = false; o.Source != nil {
		mirror.Bootstrap, mirror.Login = o.Source.Bootstrap, o.StoredLogin
	}
	mirror.Include, mirror.Exclude = *cmp.Or(o.Include, &mirror.Include), *cmp.Or(o.Exclude, &mirror.Exclude)
	mirror.BytesPerSecond = *cmp.Or(o.BytesPerSecond, &mirror.BytesPerSecond)
	refresh := *cmp.Or(o.RefreshMillis, new(mirror.Refresh.Milliseconds()))
	mirror.Refresh = time.Duration(refresh) * time.Millisecond
	switch {
	case len(mirror.Bootstrap) == 0 || len(mirror.Bootstrap) > maxBootstrap:
		return invalid("A new mirror needs --source, with 1 to %d addresses.", maxBootstrap)
	case mirror.BytesPerSecond < 0:
		return invalid("The throttle is negative.")
	case refresh < minRefresh.Milliseconds() || refresh > maxRefresh.Milliseconds():
		return invalid("The refresh interval must be from %s to %s.", minRefresh, maxRefresh)
	}
	for _, address := range mirror.Bootstrap {
		if _, _, err := net.SplitHostPort(address); err != nil {
			return invalid("The source's address %.300q is not HOST:PORT.", address)
		}
	}
	return nil
}

// try refuses a definition that could not work, and gives it the source's cluster id.
func (s *Service) try(ctx context.Context, mirror *meta.Mirror) error {
	selects, err := selector(mirror)
	if err != nil {
		return err
	}
	from, err := openSource(mirror, s.View.Settings(), s.Logger)
	if err != nil {
		return invalid("Broker %d cannot use the source's settings: %v.", s.NodeID, err)
	}
	defer from.close()
	found, err := from.layout(ctx, from, nil)
	if err != nil {
		return invalid("Broker %d has tried the source, and nothing was changed: %v.", s.NodeID, err)
	}
	image := s.View.Image()
	if found.clusterID == image.ClusterID {
		return invalid("The source has this cluster's own id, %s.", image.ClusterID)
	}
	var selected, taken []string
	for name, topic := range found.topics {
		if !topic.internal && selects(name) {
			if selected = append(selected, name); isTaken(image.Topic(name), mirror.Name, topic) {
				taken = append(taken, name)
			}
		}
	}
	switch slices.Sort(taken); {
	case len(taken) > 0:
		return wire.Errorf(kerr.TopicAlreadyExists, "This cluster has its own %s; delete them here, or leave them out with --exclude.",
			some(taken))
	case len(selected) == 0 && mirror.ClusterID == "":
		return invalid("Of the %d topics that the source shows to the mirror's user, none is selected.", len(found.topics))
	}
	mirror.ClusterID = found.clusterID
	return nil
}

// selector never selects the coordinators' topics.
func selector(mirror *meta.Mirror) (func(topic string) bool, error) {
	var expressions [2]*regexp.Regexp
	for i, text := range []string{mirror.Include, mirror.Exclude} {
		_, err := regexp.Compile(text) // alone too, or one like "a)|(b" would escape the anchors
		if err == nil {
			expressions[i], err = regexp.Compile("^(?:" + text + ")$")
		}
		if err != nil {
			return nil, wire.Errorf(kerr.InvalidRegularExpression, "The topics' expression is bad: %v.", err)
		}
	}
	return func(topic string) bool {
		return !meta.IsInternal(topic) && expressions[0].MatchString(topic) && !expressions[1].MatchString(topic)
	}, nil
}

// some names the first few of a list.
func some(names []string) string {
	const named = 10
	if len(names) > named {
		return strings.Join(names[:named], ", ") + " and more"
	}
	return strings.Join(names, ", ")
}
