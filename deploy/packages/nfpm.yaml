# make-dist reads this from inside the tree of the tarball, which is three folders below the checkout.
name: klamm
arch: ${ARCH}
version: ${VERSION}
version_schema: none
release: "1"
section: net
maintainer: The Klamm authors
license: Apache-2.0
description: A drop-in replacement for Apache Kafka in one binary

# /var/lib/klamm is not listed, so that no removal can touch it.
contents:
  - {src: bin/*, dst: /usr/bin/}
  - {src: deploy/systemd/klamm.service, dst: /usr/lib/systemd/system/klamm.service}
  - {src: deploy/sysctl/60-klamm.conf, dst: /usr/lib/sysctl.d/60-klamm.conf}
  - {dst: /etc/klamm, type: dir, file_info: {mode: 0755}}
  - src: deploy/samples/server.properties
    dst: /etc/klamm/server.properties
    type: config|noreplace
    file_info: {mode: 0640, owner: root, group: klamm}
  - {dst: /usr/share/klamm, type: dir, file_info: {mode: 0755}}
  - {src: deploy/samples, dst: /usr/share/klamm/samples, type: tree}
  - {src: deploy/monitoring, dst: /usr/share/klamm/monitoring, type: tree}
  - {src: docs, dst: /usr/share/doc/klamm, type: tree}
  - {src: LICENSE, dst: /usr/share/doc/klamm/copyright}
  - {src: THIRD-PARTY-LICENSES, dst: /usr/share/doc/klamm/THIRD-PARTY-LICENSES}

scripts:
  preinstall: ../../../deploy/packages/preinstall.sh
  postinstall: ../../../deploy/packages/postinstall.sh
  preremove: ../../../deploy/packages/preremove.sh
  postremove: ../../../deploy/packages/postremove.sh

deb:
  predepends: [passwd]
rpm:
  buildhost: localhost
overrides:
  rpm:
    depends: [/usr/sbin/useradd]
