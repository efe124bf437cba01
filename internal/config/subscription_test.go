package config

import (
	"errors"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestASubscriptionsSettingsGetKafkasCodes(t *testing.T) {
	s := with(t)
	for setting, want := range map[string]error{
		"interval.ms= 0100 ": nil, "interval.ms=3600000": nil, "metrics=": nil, "metrics=a, a": nil, "match=": nil,
		"match=client_id = a=,client_source_port=1.*": nil, "match=client_id=(.?){1000}": nil,
		"interval.ms=99": kerr.InvalidRequest, "interval.ms=3600001": kerr.InvalidRequest, "other=1": kerr.InvalidRequest,
		"interval.ms=": kerr.InvalidConfig, "interval.ms=9999999999": kerr.InvalidConfig, "metrics=a,": kerr.InvalidConfig,
		"match=client_id": kerr.InvalidConfig, "match=client_id=": kerr.InvalidConfig, "match=other=a": kerr.InvalidConfig,
		"match=client_id=a=b": kerr.InvalidConfig, "match=client_id=(": kerr.InvalidConfig,
		"match=client_id=(?!a)": kerr.InvalidConfig, "match=client_id=\xff": kerr.InvalidConfig,
		"match=client_id=(abcde){1000}":                         kerr.InvalidConfig,
		"match=client_id=" + strings.Repeat("a", maxMatchBytes): kerr.InvalidConfig,
	} {
		key, raw, _ := strings.Cut(setting, "=")
		values, err := s.Alter(SubscriptionScope, nil, []Change{{Key: key, Value: &raw}})
		if _, unreadable := ReadSubscription(values); !errors.Is(err, want) || unreadable != nil {
			t.Errorf("%.50s: got %v, want %v; reading it gives %v", setting, err, want, unreadable)
		}
	}
	if _, err := s.Alter(SubscriptionScope, nil, []Change{{"metrics", Append, new("a")}}); !errors.Is(err, kerr.InvalidConfig) {
		t.Errorf("appending: %v", err)
	}
}
