# frozen_string_literal: true

module Countersign
  # The ways in which a plug-in gets into a runner that has not been loaded yet.
  module Hooks
    # A class can have a `name` of its own, which may do anything.
    MODULE_NAME = Module.instance_method(:name)

    @awaited = {}
    @trace = TracePoint.new(:end) { |event| module_ended(event.self) }

    class << self
      # Calls the block with the class or module `name`, once that has the method `method_name`.
      def after_defining(name, method_name, &attach)
        @awaited[name] = [method_name, attach]
        @trace.enable
      end

      def stop_waiting
        @trace.disable
      end

      # Replaces a method by the block, which is given the original method and then the arguments.
      # A prepended module would recurse for ever once another gem gave the method an alias.
      def wrap(owner, name, &wrapper)
        original = owner.instance_method(name)
        is_private = owner.private_method_defined?(name)
        # Ruby does not warn of the redefinition of a method that has an alias.
        owner.send(:alias_method, name, name)
        owner.send(:define_method, name) { |*args| wrapper.call(original.bind(self), *args) }
        owner.send(:private, name) if is_private
      end

      private

      def module_ended(defined)
        name = MODULE_NAME.bind(defined).call
        method_name, attach = @awaited[name]
        return unless attach
        return unless defined.respond_to?(method_name) || defined.method_defined?(method_name)

        @awaited.delete(name)
        attach.call(defined)
      end
    end
  end
end
