EXTRA_DIST += CHANGELOG.md LICENSE packaging/completions.bash packaging/convolo-config.cmake.in \
    packaging/convolo-config-version.cmake.in packaging/libconvolo.abi packaging/opaque.abignore \
    tests/package/CMakeLists.txt tests/package/consumer.c tests/package/consumer.cc tests/test_docs.sh \
    docs scripts .ci/run .clang-format .clang-tidy mypy.ini ruff.toml

# configure leaves this behind when it trips over the folder core/ while looking for core dumps.
DISTCLEANFILES = confdefs.h

cmakedir = $(libdir)/cmake/convolo
cmake_DATA = packaging/convolo-config.cmake packaging/convolo-config-version.cmake
CLEANFILES += $(cmake_DATA) packaging/convolo

# By make rather than configure, which leaves the directories unexpanded.
packaging/%.cmake: $(srcdir)/packaging/%.cmake.in Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	    $(SED) 's|[@]libdir@|$(libdir)|; s|[@]includedir@|$(includedir)|; s|[@]VERSION@|$(VERSION)|' $< >$@

packaging/convolo: $(srcdir)/packaging/completions.bash
	$(AM_V_GEN)$(MKDIR_P) $(@D) && cp -f $< $@

completionsdir = $(datadir)/bash-completion/completions
if BUILD_TOOLS
completions_DATA = packaging/convolo
dist_man1_MANS = packaging/convolo.1
TESTS += tests/test_docs.sh
endif

dist-hook:
	rm -rf '$(distdir)/scripts/__pycache__'
