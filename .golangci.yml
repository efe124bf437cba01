version: "2"

run:
  allow-parallel-runners: true

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt]

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - gocritic
    - godox
    - intrange
    - makezero
    - nilnesserr
    - nolintlint
    - reassign
    - sloglint
    - unconvert
    - usestdlibvars
    - usetesting
    - wastedassign

  exclusions:
    generated: strict

  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    gocritic:
      disabled-checks: [appendAssign]
    nolintlint:
      require-explanation: true
      require-specific: true

    # The layers. A package imports only its own family and lower rows; its tests may import anything. Each rule names
    # what its package may import of this module, and a package that has no rule yet may import none of it.
    depguard:
      rules:
        disk:
          list-mode: lax
          files: ["${config-path}/internal/disk/**", "!$test"]
          deny: &module [{pkg: github.com/klamm-io/klamm/, desc: a package imports only its own family and lower rows}]
          allow: [&disk github.com/klamm-io/klamm/internal/disk,
            &uuid github.com/klamm-io/klamm/internal/uuid,
            &invariants github.com/klamm-io/klamm/internal/invariants,
            &logging github.com/klamm-io/klamm/internal/logging]
        wire:
          list-mode: lax
          files: ["${config-path}/internal/wire/**", "!$test"]
          deny: *module
          allow: [&wire github.com/klamm-io/klamm/internal/wire, &vocabulary github.com/klamm-io/klamm/internal/auth$,
            *uuid, *invariants, *logging]
        batch:
          list-mode: lax
          files: ["${config-path}/internal/batch/**", "!$test"]
          deny: *module
          allow: [&batch github.com/klamm-io/klamm/internal/batch,
            *uuid, *invariants, *logging]
        config:
          list-mode: lax
          files: ["${config-path}/internal/config/**", "!$test"]
          deny: *module
          allow: [&config github.com/klamm-io/klamm/internal/config, *vocabulary,
            *uuid, *invariants, *logging]
        netio:
          list-mode: lax
          files: ["${config-path}/netio/**", "!$test"]
          deny: *module
          allow: [&netio github.com/klamm-io/klamm/netio, &stall github.com/klamm-io/klamm/internal/stall,
            *disk, *wire, *batch, *config, *uuid, *invariants, *logging]
        segstore:
          list-mode: lax
          files: ["${config-path}/segstore/**", "!$test"]
          deny: *module
          allow: [&segstore github.com/klamm-io/klamm/segstore, *stall,
            &await github.com/klamm-io/klamm/internal/await,
            *disk, *wire, *batch, *config, *uuid, *invariants, *logging]
        raft:
          list-mode: lax
          files: ["${config-path}/raft/**", "!$test"]
          deny: *module
          allow: [&raft github.com/klamm-io/klamm/raft,
            *disk, *wire, *batch, *config, *uuid, *invariants, *logging]
        objects:
          list-mode: lax
          files: ["${config-path}/internal/tier/objects/**", "!$test"]
          deny: *module
          allow: [&objects github.com/klamm-io/klamm/internal/tier/objects]
        meta:
          list-mode: lax
          files: ["${config-path}/internal/meta/**", "!$test"]
          deny: *module
          allow: [&meta github.com/klamm-io/klamm/internal/meta, *vocabulary,
            *disk, *wire, *batch, *config, *uuid, *invariants, *logging]
        auth:
          list-mode: lax
          files: ["${config-path}/internal/auth/**", "!$test"]
          deny: *module
          allow: [&auth github.com/klamm-io/klamm/internal/auth, *await,
            *meta, *disk, *wire, *batch, *config, *uuid, *invariants, *logging]
        quota:
          list-mode: lax
          files: ["${config-path}/internal/quota/**", "!$test"]
          deny: *module
          allow: [&quota github.com/klamm-io/klamm/internal/quota, *vocabulary, *meta, *config]
        headroom:
          list-mode: lax
          files: ["${config-path}/internal/headroom/**", "!$test"]
          deny: *module
          allow: [&headroom github.com/klamm-io/klamm/internal/headroom, *wire]
        telemetry:
          list-mode: lax
          files: ["${config-path}/internal/telemetry/**", "!$test"]
          deny: *module
          allow: [&telemetry github.com/klamm-io/klamm/internal/telemetry, &label github.com/klamm-io/klamm/internal/label,
            github.com/klamm-io/klamm/internal/auth/java, *meta, *batch, *config, *uuid]
        peer:
          list-mode: lax
          files: ["${config-path}/internal/peer/**", "!$test"]
          deny: *module
          allow: [&peer github.com/klamm-io/klamm/internal/peer, *await, *vocabulary,
            *netio, *segstore, *raft, *meta, *disk, *wire, *batch, *config, *uuid, *invariants, *logging]
        tier:
          list-mode: lax
          files: ["${config-path}/internal/tier/*.go", "!$test"]
          deny: *module
          allow: [&tier github.com/klamm-io/klamm/internal/tier, *await,
            *segstore, *meta, *disk, *wire, *batch, *config, *uuid, *invariants, *logging]
        member:
          list-mode: lax
          files: ["${config-path}/internal/member/**", "!$test"]
          deny: *module
          allow: [&member github.com/klamm-io/klamm/internal/member, *await, *auth,
            *peer, *netio, *segstore, *raft, *meta, *disk, *wire, *batch, *config, *uuid, *invariants, *logging]
        replica:
          list-mode: lax
          files: ["${config-path}/internal/replica/**", "!$test"]
          deny: *module
          allow: [&replica github.com/klamm-io/klamm/internal/replica, *await, *tier,
            &inspect github.com/klamm-io/klamm/internal/inspect,
            *peer, *netio, *segstore, *raft, *meta, *disk, *wire, *batch, *config, *uuid, *invariants, *logging]
        controller:
          list-mode: lax
          files: ["${config-path}/internal/controller/**", "!$test"]
          deny: *module
          allow: [&controller github.com/klamm-io/klamm/internal/controller, *await, *auth,
            *peer, *netio, *segstore, *raft, *meta, *disk, *wire, *batch, *config, *uuid, *invariants, *logging]
        coord:
          list-mode: lax
          files: ["${config-path}/coord/**", "!$test"]
          deny: *module
          allow: [&coord github.com/klamm-io/klamm/coord, *await, *auth, *headroom,
            *member, *replica, *peer, *segstore, *meta, *disk, *wire, *batch, *config, *uuid, *invariants, *logging]
        mirror:
          list-mode: lax
          files: ["${config-path}/internal/mirror/**", "!$test"]
          deny: *module
          allow: [&mirror github.com/klamm-io/klamm/internal/mirror, *await, *auth,
            *replica, *peer, *meta, *wire, *batch, *config, *uuid]
        apis:
          list-mode: lax
          files: ["${config-path}/apis/**", "!$test"]
          deny: *module
          allow: [&apis github.com/klamm-io/klamm/apis, &timing github.com/klamm-io/klamm/internal/timing, *await, *coord, *auth, *quota,
            *member, *replica, *controller, *peer, *netio, *segstore, *raft, *meta, *disk, *wire, *batch, *config,
            *telemetry, *tier, *mirror, *uuid, *invariants, *logging, *inspect]
        survey:
          list-mode: lax
          files: ["${config-path}/internal/survey/**", "!$test"]
          deny: *module
          allow: [&survey github.com/klamm-io/klamm/internal/survey, &phrase github.com/klamm-io/klamm/internal/phrase, *meta, *await]
        health:
          list-mode: lax
          files: ["${config-path}/internal/health/**", "!$test"]
          deny: *module
          allow: [&health github.com/klamm-io/klamm/internal/health, *inspect, *mirror, *survey, *phrase, *config]
        balance:
          list-mode: lax
          files: ["${config-path}/internal/balance/**", "!$test"]
          deny: *module
          allow: [&balance github.com/klamm-io/klamm/internal/balance, *await, *survey, *meta, *config]
        doctor:
          list-mode: lax
          files: ["${config-path}/internal/doctor/**", "!$test"]
          deny: *module
          allow: [&doctor github.com/klamm-io/klamm/internal/doctor, *phrase, *disk, *config]
        resources:
          list-mode: lax
          files: ["${config-path}/internal/resources/**", "!$test"]
          deny: *module
          allow: [&resources github.com/klamm-io/klamm/internal/resources, *survey, *phrase, *meta, *vocabulary, *config]
        operator:
          list-mode: lax
          files: ["${config-path}/internal/operator/**", "!$test"]
          deny: *module
          allow: [&operator github.com/klamm-io/klamm/internal/operator, github.com/klamm-io/klamm/internal/cli/client,
            *resources, *survey, *meta, *logging]
        no-kubernetes: # the broker links none of it
          list-mode: lax
          files: [$all, "!${config-path}/internal/operator/**"]
          deny: [{pkg: k8s.io/, desc: only the operator's own program links Kubernetes}]
        history:
          list-mode: lax
          files: ["${config-path}/internal/history/**", "!$test"]
          deny: *module
          allow: [&history github.com/klamm-io/klamm/internal/history]
        web:
          list-mode: lax
          files: ["${config-path}/internal/web/**", "!$test"]
          deny: *module
          allow: [&web github.com/klamm-io/klamm/internal/web, *auth, *balance, *health, *survey, *phrase,
            *apis, *member, *replica, *controller, *peer, *netio, *segstore, *raft, *meta, *disk, *wire, *batch,
            *config, *uuid, *invariants, *logging]
        cli:
          list-mode: lax
          files: ["${config-path}/internal/cli/**", "!$test"]
          deny: *module
          allow: [&cli github.com/klamm-io/klamm/internal/cli, *doctor, *mirror, *auth, *await, *inspect, *resources, *balance, *health, *survey, *phrase,
            *apis, *member, *replica, *controller, *peer, *netio, *segstore, *raft, *meta, *disk, *wire, *batch,
            *config, *uuid, *invariants, *logging]
        node:
          list-mode: lax
          files: ["${config-path}/internal/node/**", "!$test"]
          deny: *module
          allow: [&node github.com/klamm-io/klamm/internal/node, *inspect, *mirror, *balance,
            *history, *timing, *coord, *await, *auth, *quota, *headroom, *telemetry, *label, *tier,
            *web, *cli, *apis, *member, *replica, *controller, *peer, *netio, *segstore, *raft, *meta, *disk, *wire,
            *batch, *config, *uuid, *invariants, *logging]
        root:
          list-mode: lax
          files: ["${config-path}/*.go", "!$test"]
          deny: *module
          allow: [*node, *await]
        cmd:
          list-mode: lax
          files: ["${config-path}/cmd/**", "!$test"]
          deny: *module
          allow: [&cmd github.com/klamm-io/klamm/cmd, *await, *auth, *operator,
            *node, *web, *cli, *apis, *member, *replica, *controller, *peer, *netio, *segstore, *raft, *meta, *disk,
            *wire, *batch, *config, *uuid, *invariants, *logging]
        bench:
          list-mode: lax
          files: ["${config-path}/bench/**", "!$test"]
          deny: *module
          allow: [&bench github.com/klamm-io/klamm/bench, *auth, *await,
            *node, *web, *cli, *apis, *member, *replica, *controller, *peer, *netio, *segstore, *raft, *meta, *disk,
            *wire, *batch, *config, *uuid, *invariants, *logging]
        bottom: # internal/uuid, internal/invariants, internal/logging, and any package without a rule
          list-mode: lax
          deny: *module
          files:
            - $all
            - "!$test"
            - "!${config-path}/*.go"
            - "!${config-path}/{cmd,bench,apis,coord,netio,segstore,raft,test}/**"
            - "!${config-path}/internal/{node,web,cli,mirror,member,replica,controller,peer,auth,quota,telemetry}/**"
            - "!${config-path}/internal/{balance,meta,disk,wire,batch,config,tier,headroom}/**"
            - "!${config-path}/internal/{survey,health,doctor,history,resources,operator}/**"
        black-box: # test/ knows the product only as a program
          list-mode: lax
          files: ["${config-path}/test/**"]
          deny: *module
          allow: [github.com/klamm-io/klamm/test, *history, *objects,
            github.com/klamm-io/klamm/internal/auth/certs/certstest, github.com/klamm-io/klamm/internal/auth/oauth/oauthtest,
            github.com/klamm-io/klamm/internal/auth/acl/acltest]
