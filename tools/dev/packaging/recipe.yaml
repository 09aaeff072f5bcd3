# The conda package, for rattler-build. tools/package builds the files, and sets the variables.
package:
  name: urxe
  version: ${{ env.get("URXE_VERSION") }}

source:
  path: ${{ env.get("URXE_FILES") }}
  use_gitignore: false

build:
  script: cp -R bin include lib share "$PREFIX"

requirements:
  run:
    - __glibc >=${{ env.get("URXE_GLIBC") }}
    - libgcc
    - rdma-core >=28

tests:
  - script: urxe doctor

about:
  summary: RDMA device in user space
