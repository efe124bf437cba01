package admin

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/logging"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/tier"
	"github.com/klamm-io/klamm/internal/wire"
)

const (
	// settingOverhead is what a setting or a synonym takes on the wire besides its text, rounded up.
	settingOverhead = 12
	// settingMemory is what a setting takes before it is encoded, rounded up.
	settingMemory = 112
)

// DescribeConfigs serves versions 1 to 4. Version 3 adds each setting's type and documentation.
func (h *Handlers) DescribeConfigs(
	ctx context.Context, caller Caller, request *kmsg.DescribeConfigsRequest,
) *kmsg.DescribeConfigsResponse {
	h.refresh(ctx)
	response := &kmsg.DescribeConfigsResponse{Version: request.Version}
	page := configPage{
		describer: newDescriber(h.View.Settings()), image: h.View.Image(), request: request,
		limit: caller.ReplyLimit(), levels: h.Levels, tier: h.Tier,
	}
	for _, r := range request.Resources {
		settings, err := page.add(resource{r.ResourceType, r.ResourceName}, r.ConfigNames)
		reply := kmsg.DescribeConfigsResponseResource{ResourceType: r.ResourceType, ResourceName: r.ResourceName}
		reply.Configs = settings
		reply.ErrorCode, reply.ErrorMessage = wire.Status(err)
		response.Resources = append(response.Resources, reply)
	}
	return response
}

// A configPage turns settings into their part of a reply, and keeps count of its size.
type configPage struct {
	describer
	image   *meta.Image
	levels  *logging.Levels
	request *kmsg.DescribeConfigsRequest
	// limit is the memory that the reply may take, built and encoded. The usual one has room for every setting of
	// 20,000 topics with overrides, or of 60,000 without.
	limit, spent int
	tier         *tier.Tier
	plain        settingList // shared by all topics without overrides
}

type settingList struct {
	settings []kmsg.DescribeConfigsResponseResourceConfig
	bytes    int // on the wire
}

// add lists the named settings of a resource, or all of them if no names are given. Unknown names are left out.
func (p *configPage) add(r resource, names []string) ([]kmsg.DescribeConfigsResponseResourceConfig, error) {
	if p.spent >= p.limit {
		return nil, wire.Errorf(kerr.PolicyViolation,
			"The reply is over %d MiB; ask for less at once.", p.limit>>20)
	}
	entries, err := p.entries(r)
	if err != nil {
		return nil, err
	}
	if r.kind == kmsg.ConfigResourceTypeBroker && r.name != "" && p.tier != nil {
		entries = config.WithTierStatus(entries, p.tier.Status())
	}
	var list settingList
	switch {
	case len(names) > 0:
		list = p.list(named(entries, names))
	case r.kind != kmsg.ConfigResourceTypeTopic || len(p.image.Topic(r.name).Config) > 0:
		list = p.list(entries)
	default:
		if p.plain.settings == nil {
			p.plain = p.list(entries)
		}
		list = p.plain
	}
	p.spent += list.bytes
	return list.settings, nil
}

func (p *configPage) entries(r resource) ([]config.Entry, error) {
	if r.kind == kmsg.ConfigResourceTypeBrokerLogger {
		return describeLoggers(p.levels), r.checkOwnLoggers(p.settings.Broker.NodeID)
	}
	return p.resource(p.image, r)
}

func named(entries []config.Entry, names []string) (kept []config.Entry) {
	wanted := make(map[string]bool, len(names))
	for _, name := range names {
		wanted[name] = true
	}
	for _, entry := range entries {
		if wanted[entry.Name] {
			kept = append(kept, entry)
		}
	}
	return kept
}

func (p *configPage) list(entries []config.Entry) settingList {
	list := settingList{settings: make([]kmsg.DescribeConfigsResponseResourceConfig, len(entries))}
	for i, e := range entries {
		setting := kmsg.DescribeConfigsResponseResourceConfig{
			Name: e.Name, Value: e.Value, ReadOnly: e.ReadOnly, IsSensitive: e.Sensitive,
			Source: e.Source, ConfigType: e.Type,
		}
		list.bytes += settingBytes(e.Name, e.Value)
		if p.request.IncludeDocumentation {
			setting.Documentation = nullIfEmpty(e.Doc)
			list.bytes += len(e.Doc)
		}
		if e.Source == kmsg.ConfigSourceDynamicBrokerLoggerConfig { // Kafka's is empty, and never null
			setting.Documentation = &e.Doc
		}
		if p.request.IncludeSynonyms {
			for _, s := range e.Synonyms {
				synonym := kmsg.DescribeConfigsResponseResourceConfigConfigSynonym{
					Name: s.Name, Value: s.Value, Source: s.Source,
				}
				setting.ConfigSynonyms = append(setting.ConfigSynonyms, synonym)
				list.bytes += settingBytes(s.Name, s.Value)
			}
		}
		list.settings[i] = setting
		p.spent += settingMemory * (1 + len(setting.ConfigSynonyms))
	}
	return list
}

func settingBytes(name string, value *string) int {
	if value == nil {
		return settingOverhead + len(name)
	}
	return settingOverhead + len(name) + len(*value)
}
