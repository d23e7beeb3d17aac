# The default facts, plus IS_MASTER=true or false. With Helm, this goes under `config:`.
version: 1
facts:
  podwright.dev/is-master:
    env: IS_MASTER
    present:
      - node-role.kubernetes.io/control-plane
      - node-role.kubernetes.io/master
