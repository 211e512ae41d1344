EXTRA_DIST += packaging/completions.bash packaging/convolo-config.cmake.in packaging/convolo-config-version.cmake.in \
    packaging/libconvolo.abi packaging/opaque.abignore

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
endif
